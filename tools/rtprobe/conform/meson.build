rtprobe_sources += files(
  'conform.c',
  'example.c',
  'known.c',
  'reproduce.c',
  'witness.c',
  'write.c',
  'write_junit.c',
)
