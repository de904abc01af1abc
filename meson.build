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
  subdir('tools')
  subdir('workloads')
  subdir('plots')
  rtprobe = executable('rtprobe', 'tools/rtprobe/main.c', dependencies: rtprobe_dep, install: true)
  subdir('bench')
  subdir('examples/library')
  subdir('tests')

  # Side by side, as the pages link to the others.
  foreach directory : ['docs', 'examples', 'schemas']
    install_subdir(directory, install_dir: get_option('datadir') / 'doc/rtprobe')
  endforeach
endif

subdir('man')
