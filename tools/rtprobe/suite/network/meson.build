rtprobe_sources += files(
  'remote.c',
  'remote_testbed.c',
  'section.c',
  'suite.c',
  'testbed.c',
  'tools.c',
  'trial.c',
)
