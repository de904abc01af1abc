rtprobe_sources = files('registry.c') + seccomp_filter_source
subdir('check')
subdir('cluster')
subdir('cmd')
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
subdir('trace')
subdir('util')

protoc = generator(find_program('protoc-c'),
  output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
  arguments: ['--c_out=@BUILD_DIR@', '--proto_path=' + meson.current_source_dir() / 'driver/engine',
              '@PLAINNAME@'])
rtprobe_generated = protoc.process('driver/engine/cri.proto', 'driver/engine/ctrd.proto')

rtprobe_libraries = [
  common_dep,
  nsinspect_static_dep,
  cc.find_library('m'),
  dependency('json-c', static: use_archives),
  dependency('libcap', static: use_archives),
  dependency('libprotobuf-c'),
  dependency('libseccomp', static: use_archives),
  dependency('smartcols'),
  dependency('threads'),
]
# Loaded on demand, so only their headers.
foreach name : ['libarchive', 'libcurl', 'libmd', 'libnghttp2', 'libnl-route-3.0', 'libtraceevent',
                'yaml-0.1']
  library = dependency(name, include_type: 'system')
  rtprobe_libraries += library.partial_dependency(compile_args: true, includes: true)
endforeach

# The installed rtprobe finds its helpers from its own place, so the prefix can move.
realpath = find_program('realpath')
from_bindir = [realpath, '-ms', '--relative-to', get_option('prefix') / get_option('bindir')]
rtprobe_defines = ['-DRTPROBE_VERSION="@0@"'.format(meson.project_version())]
foreach name, directory : {'HELPER': helper_dir, 'DATA': data_dir}
  relative = run_command(from_bindir, get_option('prefix') / directory, check: true).stdout().strip()
  rtprobe_defines += '-DBIN_TO_@0@_DIR="@1@"'.format(name, relative)
endforeach

rtprobe_dep = declare_dependency(
  link_with: static_library('rtprobe', rtprobe_sources, rtprobe_generated, c_args: rtprobe_defines,
                            include_directories: include_directories('../..'),
                            dependencies: rtprobe_libraries),
  include_directories: include_directories('.', '../..'),
  dependencies: rtprobe_libraries)
