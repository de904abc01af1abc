project('rtprobe', 'c',
        version: '0.1.0',
        license: 'MIT',
        meson_version: '>= 0.61',
        default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', language: 'c')
add_project_arguments(cc.get_supported_arguments(
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla', '-Wundef',
  '-Wno-format-nonliteral', '-Wno-format-truncation', '-Wno-missing-field-initializers',
), language: 'c')

helper_dir = get_option('libexecdir') / 'rtprobe'
data_dir = get_option('datadir') / 'rtprobe'
build_tools = get_option('tools').disable_auto_if(meson.is_subproject()).allowed()

subdir('include')
subdir('lib')

if build_tools
  protoc_c = find_program('protoc-c', required: get_option('engines'))
  engine_libraries = {}
  with_engines = protoc_c.found()
  foreach name : ['libcurl', 'libmd', 'libnghttp2', 'libprotobuf-c']
    engine_libraries += {name: dependency(name, required: get_option('engines'), include_type: 'system')}
    with_engines = with_engines and engine_libraries[name].found()
  endforeach

  openblas = dependency('openblas', required: get_option('workloads'))
  openblas_archive = cc.find_library('openblas', static: true, required: get_option('workloads'))
  gmp_archive = cc.find_library('gmp', static: true, required: get_option('workloads'))
  with_workloads = openblas.found() and openblas_archive.found() and gmp_archive.found()

  subdir('tools')
  subdir('workloads')
  subdir('plots')
  rtprobe = executable('rtprobe', 'tools/rtprobe/main.c', dependencies: rtprobe_dep, install: true)
  subdir('bench')
  subdir('examples/library')
  subdir('tests')

  # Installed next to each other, because the docs link to the other two by relative paths.
  foreach directory : ['docs', 'examples', 'schemas']
    install_subdir(directory, install_dir: get_option('datadir') / 'doc/rtprobe')
  endforeach
  summary({'engines': with_engines, 'workloads': with_workloads, 'static_runtime': static_runtime},
          bool_yn: true)
endif

subdir('man')
