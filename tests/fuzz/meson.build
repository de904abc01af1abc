# scripts/fuzz builds these with libFuzzer. Any other build replays their corpora as tests.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')

foreach name : ['output', 'plan', 'procfs', 'result', 'target'] + (with_engines ? ['grpc'] : [])
  harness = executable('fuzz_' + name, name + '.c', fuzzing ? [] : 'replay.c',
                       link_args: fuzzing ? ['-fsanitize=fuzzer'] : [],
                       dependencies: rtprobe_dep)
  if not fuzzing
    test('fuzz_' + name, harness, args: 'corpus' / name, workdir: meson.current_source_dir(),
         suite: 'fuzz')
  endif
endforeach
