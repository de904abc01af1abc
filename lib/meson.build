nsinspect_sources = files(
  'check.c',
  'check_scan.c',
  'cost.c',
  'enter.c',
  'finding.c',
  'holder.c',
  'members.c',
  'mount.c',
  'namespace.c',
  'parallel.c',
  'procfs.c',
  'rule_namespaces.c',
  'rule_pids.c',
  'rule_roots.c',
  'scan.c',
  'snapshot.c',
  'spawn.c',
  'task.c',
  'translate.c',
)

nsinspect = both_libraries('nsinspect', nsinspect_sources,
  include_directories: public_include,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'nsinspect.map',
  link_depends: 'nsinspect.map',
  version: '1.1.0',
  install: true)

nsinspect_dep = declare_dependency(link_with: nsinspect, include_directories: public_include)
nsinspect_static_dep = declare_dependency(link_with: nsinspect.get_static_lib(),
                                          include_directories: public_include)
meson.override_dependency('nsinspect', nsinspect_dep)

import('pkgconfig').generate(nsinspect,
  description: 'Inspect Linux processes, namespaces and container confinement')
