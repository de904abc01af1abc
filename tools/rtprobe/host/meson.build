rtprobe_sources += files(
  'cgroup_bill.c',
  'container_cgroups.c',
  'describe.c',
  'journal.c',
  'journal_kinds.c',
  'load.c',
  'machine.c',
  'mounts.c',
  'outer_limit.c',
  'page_cache.c',
  'restrictions.c',
  'rootfs.c',
  'run_cgroup.c',
  'slices.c',
  'sweep.c',
  'systemd.c',
  'userland.c',
  'workspace.c',
)

subdir('net')
