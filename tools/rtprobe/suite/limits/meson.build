rtprobe_sources += files(
  'cpu.c',
  'exhaust.c',
  'section.c',
  'suite.c',
)
