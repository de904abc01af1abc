rtprobe_sources += files(
  'cpu.c',
  'exhaust.c',
  'minimum.c',
  'search.c',
  'section.c',
  'suite.c',
)
