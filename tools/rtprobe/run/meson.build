rtprobe_sources += files(
  'checkpoint.c',
  'diagnosis.c',
  'plan_check.c',
  'plan_file.c',
  'plan_matrix.c',
  'plan_outline.c',
  'plan_schema.c',
  'runner.c',
  'session.c',
  'shell.c',
)
