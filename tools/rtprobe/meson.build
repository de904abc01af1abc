rtprobe_sources = files('registry.c') + seccomp_filter_source
subdir('check')
subdir('cluster')
subdir('cmd')
subdir('conform')
subdir('driver')
subdir('host')
subdir('image')
subdir('plan')
subdir('report')
subdir('result')
subdir('rounds')
subdir('run')
subdir('stats')
subdir('suite')
subdir('symbols')
subdir('trace')
subdir('util')

rtprobe_libraries = [
  common_dep,
  nsinspect_static_dep,
  cc.find_library('iberty', has_headers: 'libiberty/ansidecl.h'),
  cc.find_library('m'),
  dependency('json-c', static: static_runtime),
  dependency('libcap', static: static_runtime),
  dependency('libseccomp', static: static_runtime),
  dependency('smartcols'),
  dependency('threads'),
]
# util/library.c loads these on demand, so the build uses only their headers.
on_demand = []
foreach name : ['libarchive', 'libdw', 'libnl-route-3.0', 'libsystemd', 'libtraceevent', 'yaml-0.1']
  on_demand += dependency(name, include_type: 'system')
endforeach
if with_engines
  rtprobe_libraries += engine_libraries['libprotobuf-c']
  on_demand += [engine_libraries['libcurl'], engine_libraries['libmd'], engine_libraries['libnghttp2']]
endif
foreach library : on_demand
  rtprobe_libraries += library.partial_dependency(compile_args: true, includes: true)
endforeach

rtprobe_defines = [
  '-DRTPROBE_VERSION="@0@"'.format(meson.project_version()),
  '-DWITH_ENGINES=@0@'.format(with_engines.to_int()),
  '-DWITH_WORKLOADS=@0@'.format(with_workloads.to_int()),
  '-DRTMINI_LINKING="@0@"'.format(static_runtime ? 'static' : 'dynamic'),
]

# rtprobe finds its helper programs relative to its own path, so the prefix can be moved.
realpath = find_program('realpath')
from_bindir = [realpath, '-ms', '--relative-to', get_option('prefix') / get_option('bindir')]
foreach name, directory : {'HELPER': helper_dir, 'DATA': data_dir}
  relative = run_command(from_bindir, get_option('prefix') / directory, check: true).stdout().strip()
  rtprobe_defines += '-DBIN_TO_@0@_DIR="@1@"'.format(name, relative)
endforeach

rtprobe_dep = declare_dependency(
  link_with: static_library('rtprobe', rtprobe_sources, c_args: rtprobe_defines,
                            include_directories: include_directories('../..'),
                            dependencies: rtprobe_libraries),
  include_directories: include_directories('.', '../..'),
  dependencies: rtprobe_libraries)
