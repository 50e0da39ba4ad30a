sources += files('cpu.c', 'kernels.c', 'share.c', 'weights.c')

tuned_sources = files(
  'tuned/arithmetic_integer.c',
  'tuned/convert_integer.c',
  'tuned/depthwise_integer.c',
  'tuned/interpolate_integer.c',
  'tuned/pool_integer.c',
  'tuned/product.c',
  'tuned/requantize.c',
  'tuned/softmax_integer.c',
)
dot_product_sources = files(
  'tuned/conv_integer.c',
  'tuned/conv_pack.c',
  'tuned/conv_windows.c',
  'tuned/depthwise_bytes.c',
  'tuned/table.c',
)
subdir('floats')

# Each instruction set gets its own build of the tuned kernels; kernels.c picks one at run time.
# One that extends another adds only dot products.
instruction_sets = {'scalar': {'flags': []}}
if host_machine.cpu_family() == 'x86_64'
  # With generic tuning, GCC spills the inner loops' pointers into vector registers.
  avx2 = ['-mavx2', '-mfma', '-mprfchw', '-mtune=haswell']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mfma', '-mprfchw',
            '-mtune=skylake-avx512']
  instruction_sets += {
    'avx2': {'flags': avx2},
    'avxvnni': {'flags': avx2 + '-mavxvnni', 'extends': 'avx2'},
    'avx512': {'flags': avx512},
    'avx512vnni': {'flags': avx512 + '-mavx512vnni', 'extends': 'avx512'},
  }
elif host_machine.cpu_family() == 'aarch64'
  instruction_sets += {
    'neon': {'flags': []},
    'neondot': {'flags': ['-march=armv8.2-a+dotprod'], 'extends': 'neon'},
  }
endif
# No fuzz target runs these, and optimizing and instrumenting them takes minutes.
plain = get_option('fuzzer') ? ['-fno-sanitize=all', '-O0'] : []
foreach name, set : instruction_sets
  base = set.get('extends', name)
  parts += static_library(
    'tuned_' + name,
    dot_product_sources + (name == base ? tuned_sources + float_sources : []),
    c_args: set['flags'] + plain +
            ['-DDNN_ISA=' + base, '-DDNN_ISA_IS_' + base, '-DDNN_VARIANT=' + name],
    include_directories: private_headers,
  )
endforeach
