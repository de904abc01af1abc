rtprobe_sources += files(
  'suite.c',
)
