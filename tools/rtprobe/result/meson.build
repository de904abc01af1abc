rtprobe_sources += files(
  'analyse.c',
  'conditions.c',
  'copy.c',
  'gate.c',
  'load.c',
  'merge.c',
  'merge_runs.c',
  'output_dir.c',
  'result.c',
  'rollback.c',
  'suite_info.c',
  'to_json.c',
)
