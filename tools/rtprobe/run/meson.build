rtprobe_sources += files(
  'checkpoint.c',
  'diagnosis.c',
  'runner.c',
  'session.c',
  'shell.c',
)
