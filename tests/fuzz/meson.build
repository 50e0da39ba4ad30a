fuzz_sources = files('answers.c', 'companions.c', 'fuzz.c', 'models.c', 'mutate.c')
executable('replay', fuzz_sources, 'replay.c', include_directories: private_headers, dependencies: dnn)

if get_option('fuzzer')
  executable(
    'fuzzer',
    fuzz_sources,
    c_args: '-DDNN_LIBFUZZER',
    link_args: '-fsanitize=fuzzer',
    include_directories: private_headers,
    dependencies: dnn,
  )
endif
