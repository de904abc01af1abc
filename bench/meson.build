executable('delay', 'delay.c', dependencies: dependency('threads'),
           override_options: in_container['override_options'])
if with_workloads
  executable('dgesv', 'dgesv.c', dependencies: openblas)
endif
executable('spawn_loop', 'spawn_loop.c')
executable('witness', 'witness.c')
executable('bare_procfs', 'bare_procfs.c', dependencies: nsinspect_static_dep)
