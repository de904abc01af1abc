rtprobe_sources += files(
  'section.c',
  'suite.c',
)
