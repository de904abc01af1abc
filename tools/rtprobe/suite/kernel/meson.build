rtprobe_sources += files(
  'cgroups.c',
  'confinement.c',
  'holder.c',
  'namespaces.c',
  'processes.c',
  'section.c',
  'suite.c',
  'watchdog.c',
)
