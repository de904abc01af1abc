rtprobe_sources += files(
  'fleet.c',
  'fleet_run.c',
  'job.c',
  'kubectl.c',
  'pod.c',
)
