rtprobe_sources += files(
  'metrics.c',
  'section.c',
  'suite.c',
  'vary.c',
)
