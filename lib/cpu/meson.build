sources += files('cpu.c', 'kernels.c', 'share.c', 'weights.c')

tuned_sources = files(
  'tuned/arithmetic_integer.c',
  'tuned/conv_integer.c',
  'tuned/depthwise_integer.c',
  'tuned/pool_integer.c',
  'tuned/product.c',
  'tuned/table.c',
)
subdir('floats')

# Each instruction set gets its own build of the tuned kernels; kernels.c picks one at run time.
instruction_sets = {'scalar': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mfma'],
  }
endif
foreach name, flags : instruction_sets
  parts += static_library(
    'tuned_' + name,
    tuned_sources + float_sources,
    c_args: flags + ['-DDNN_ISA=' + name, '-DDNN_ISA_IS_' + name],
    include_directories: private_headers,
  )
endforeach
