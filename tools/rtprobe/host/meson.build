rtprobe_sources += files(
  'cpu_split.c',
  'describe.c',
  'journal.c',
  'journal_kinds.c',
  'machine.c',
  'mounts.c',
  'page_cache.c',
  'rootfs.c',
  'run_cgroup.c',
  'scope.c',
  'sweep.c',
  'userland.c',
  'workspace.c',
)

subdir('net')
