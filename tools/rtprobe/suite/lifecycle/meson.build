rtprobe_sources += files(
  'metrics.c',
  'suite.c',
  'vary.c',
)
