rtprobe_sources += files(
  'half.c',
  'peer.c',
  'remote.c',
  'section.c',
  'stage.c',
  'suite.c',
  'tools.c',
  'trial.c',
)
