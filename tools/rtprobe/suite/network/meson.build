rtprobe_sources += files(
  'half.c',
  'remote.c',
  'section.c',
  'stage.c',
  'suite.c',
  'tools.c',
  'trial.c',
)
