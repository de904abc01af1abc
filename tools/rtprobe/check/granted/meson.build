rtprobe_sources += files(
  'capabilities.c',
  'cgroups.c',
  'grant.c',
  'isolation.c',
  'mounts.c',
  'observed.c',
  'process.c',
  'settings.c',
)
