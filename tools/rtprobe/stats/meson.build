rtprobe_sources += files(
  'power.c',
  'sequential.c',
  'significance.c',
  'stats.c',
  'unpaired.c',
)
