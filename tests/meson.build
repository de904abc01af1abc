cmocka = dependency('cmocka', required: get_option('tests'))

unit_tests = [
  'analyse',
  'answer',
  'audit',
  'cause',
  'cgroup',
  'config_edit',
  'container',
  'cost',
  'cpus',
  'critical_path',
  'discovery',
  'findings',
  'gate',
  'granted',
  'helper',
  'journal',
  'known_runtimes',
  'loaded_filter',
  'loaded_filter_read',
  'machine',
  'network',
  'option',
  'procfs',
  'quantity',
  'ready_check',
  'recheck',
  'rounds',
  'search',
  'sequential',
  'spawn',
  'state_json',
  'stored',
  'surroundings',
  'suspension',
  'symbols',
  'target_spec',
  'text',
  'workload',
  'writers',
  'yaml',
] + (with_engines ? ['engine'] : [])

# What the integration tests run inside containers.
test_programs = [
  'actor',
  'blocked_calls',
  'own_filter',
  'server',
]

foreach name : cmocka.found() ? test_programs : []
  executable(name, 'programs' / name + '.c', link_args: '-static', dependencies: dependency('threads'),
             override_options: in_container['override_options'])
endforeach

foreach name : cmocka.found() ? unit_tests : []
  test(name,
       executable('test_' + name, 'unit' / 'test_' + name + '.c', dependencies: [cmocka, rtprobe_dep]),
       workdir: meson.current_source_dir(),
       suite: 'unit')
endforeach

if cmocka.found()
  subdir('fuzz')
endif
