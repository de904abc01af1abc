rtprobe_sources += files(
  'plan.c',
  'setting.c',
  'target_spec.c',
)
