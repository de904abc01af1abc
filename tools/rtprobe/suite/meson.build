rtprobe_sources += files(
  'batch.c',
  'first_process.c',
  'own_program.c',
  'ready_check.c',
  'ready_watch.c',
  'scenario.c',
  'session.c',
  'siblings.c',
  'suite.c',
  'surroundings.c',
  'worker.c',
)

subdir('explain')
subdir('kernel')
subdir('lifecycle')
subdir('limits')
subdir('network')
subdir('scale')
subdir('workload')
