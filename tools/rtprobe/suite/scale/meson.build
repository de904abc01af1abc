rtprobe_sources += files(
  'rate.c',
  'section.c',
  'suite.c',
)
