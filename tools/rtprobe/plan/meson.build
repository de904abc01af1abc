rtprobe_sources += files(
  'file.c',
  'matrix.c',
  'outline.c',
  'plan.c',
  'schema.c',
  'setting.c',
  'target_spec.c',
)
