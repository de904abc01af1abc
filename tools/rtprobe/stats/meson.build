rtprobe_sources += files(
  'sequential.c',
  'significance.c',
  'stats.c',
  'unpaired.c',
)
