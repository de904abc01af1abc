rtprobe_sources += files(
  'significance.c',
  'stats.c',
  'unpaired.c',
)
