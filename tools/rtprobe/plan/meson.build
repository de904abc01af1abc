rtprobe_sources += files(
  'config_edit.c',
  'oci_schema.c',
  'plan.c',
  'setting.c',
  'target_spec.c',
)
