rtprobe_sources += files(
  'job.c',
  'kubectl.c',
  'node_set.c',
  'node_set_run.c',
  'pod.c',
)
