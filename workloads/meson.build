# The root filesystem of a container has no libraries, so these are static and have no sanitizer.
in_container = {
  'link_args': ['-static'],
  'override_options': ['b_sanitize=none', 'b_coverage=false'],
  'install': true,
  'install_dir': helper_dir,
}

foreach name : ['noop', 'payload']
  executable(name, name + '.c',
    c_args: ['-ffreestanding', '-fno-stack-protector'],
    link_args: ['-static', '-nostdlib'],
    override_options: in_container['override_options'],
    install: true,
    install_dir: helper_dir)
endforeach

threads = dependency('threads')
work = static_library('work', 'helper.c', 'work.c', override_options: in_container['override_options'])

executable('netpeer', 'netpeer.c', link_with: work, kwargs: in_container)
executable('witness', 'witness.c', kwargs: in_container)

if not with_workloads
  subdir_done()
endif

# The workloads are optimised in every build type, because rtprobe reports their speed.
foreach name, needs : {
  'linpack': {'libraries': [openblas.partial_dependency(compile_args: true), openblas_archive,
                            cc.find_library('m'), threads]},
  'noploop': {},
  'pi': {'libraries': [gmp_archive]},
  'strain': {'libraries': [threads]},
  'stream': {'sources': ['stream_kernels.c'], 'libraries': [threads]},
  'syscall': {},
  'wrap': {},
}
  executable(name, name + '.c', needs.get('sources', []),
    c_args: ['-O2', '-ffp-contract=fast'],
    dependencies: needs.get('libraries', []),
    link_with: work,
    kwargs: in_container)
endforeach
