rtprobe_sources += files(
  'counts.c',
  'metrics.c',
  'priority.c',
  'section.c',
  'suite.c',
  'vary.c',
)
