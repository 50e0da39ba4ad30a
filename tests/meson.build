cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

kernel_trials = files(
  'unit/integer_cases.c',
  'unit/kernel_cases.c',
  'unit/kernel_trial.c',
  'unit/pixel_cases.c',
  'unit/recurrent_cases.c',
)

# Each is a program, with its extra sources.
unit_tests = {
  'handles': [],
  'kernels': kernel_trials,
  'memory': [],
  'plan': [],
  'runner': [],
  'threads': [],
}
foreach name, extra : unit_tests
  program = executable(
    'test_' + name,
    ['unit/test_@0@.c'.format(name)] + extra,
    c_args: '-DTESTDATA="@0@"'.format(meson.project_source_root() / 'testdata'),
    link_args: name == 'runner' ? ['-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=posix_memalign'] : [],
    include_directories: private_headers,
    dependencies: [dnn, cmocka],
  )
  test(name, program, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 600)
endforeach

executable('program-0.1.0', 'releases/0.1.0/program.c', dependencies: dnn)

subdir('opencl')
subdir('fuzz')

foreach name : ['failing_malloc', 'file_faults']
  shared_module(name, 'faults/@0@.c'.format(name), name_prefix: '', override_options: ['b_sanitize=none'])
endforeach
