nsinspect_sources = files(
  'cgroup_name.c',
  'check.c',
  'check_scan.c',
  'containers.c',
  'cost.c',
  'enter.c',
  'finding.c',
  'hierarchy.c',
  'holder.c',
  'identify.c',
  'listns.c',
  'live_thread.c',
  'members.c',
  'mount.c',
  'namespace.c',
  'open.c',
  'parallel.c',
  'procfs.c',
  'resolver.c',
  'rule_namespaces.c',
  'rule_pids.c',
  'rule_roots.c',
  'scan.c',
  'snapshot.c',
  'spawn.c',
  'task.c',
  'task_files.c',
  'translate.c',
)

nsinspect = both_libraries('nsinspect', nsinspect_sources,
  include_directories: public_include,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'nsinspect.map',
  link_depends: 'nsinspect.map',
  version: '1.2.0',
  install: true)

nsinspect_dep = declare_dependency(link_with: nsinspect, include_directories: public_include)
nsinspect_static_dep = declare_dependency(link_with: nsinspect.get_static_lib(),
                                          include_directories: public_include)
meson.override_dependency('nsinspect', nsinspect_dep)

import('pkgconfig').generate(nsinspect,
  description: 'Identify containers, and inspect Linux processes, namespaces and confinement')
