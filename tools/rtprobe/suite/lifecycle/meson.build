rtprobe_sources += files(
  'counts.c',
  'metrics.c',
  'migration_lock.c',
  'priority.c',
  'price.c',
  'parts_table.c',
  'response.c',
  'section.c',
  'suite.c',
  'sweep.c',
  'sweep_report.c',
  'vary.c',
)
