# tests/tools/test_opencl*.py run these, with the cache of compiled kernels that they share.

# Its own definitions of the backend keep the library's out.
executable(
  'dnn-run-without-opencl',
  '../../cmd/dnn-run.c',
  include_directories: include_directories('../../cmd'),
  link_whole: without_opencl,
  link_with: cli,
  dependencies: dnn,
)

if has_opencl
  shared_module('spy', 'spy.c', include_directories: private_headers, dependencies: libraries)
  executable(
    'device_kernels',
    ['device_kernels.c', kernel_trials],
    include_directories: [private_headers, include_directories('../unit')],
    dependencies: [dnn, cmocka],
  )
endif
