rtprobe_sources += files(
  'mean.c',
  'power.c',
  'sequential.c',
  'significance.c',
  'stats.c',
  'unpaired.c',
)
