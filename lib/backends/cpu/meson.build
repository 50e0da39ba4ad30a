sources += files('constants.c', 'cpu.c', 'kernels.c', 'residence.c', 'scratch.c', 'share.c', 'weights.c')

integer_sources = files(
  'int/arithmetic.c',
  'int/arithmetic_bytes.c',
  'int/convert.c',
  'int/depthwise.c',
  'int/interpolate.c',
  'int/lstm.c',
  'int/matmul.c',
  'int/means.c',
  'int/normalize.c',
  'int/pool.c',
  'int/recurrent.c',
  'int/requantize.c',
  'int/softmax.c',
  'int/store.c',
)
dot_product_sources = files(
  'f32/dynamic_product.c',
  'f32/recurrent.c',
  'int/conv.c',
  'int/conv_pack.c',
  'int/conv_products.c',
  'int/conv_rows.c',
  'int/conv_windows.c',
  'int/depthwise_bytes.c',
  'int/depthwise_wide.c',
  'int/lookup.c',
  'int/table.c',
)
float_sources = files(
  'f32/arithmetic.c',
  'f32/conv.c',
  'f32/conv_bf16.c',
  'f32/conv_bf16_pack.c',
  'f32/conv_pack.c',
  'f32/dense.c',
  'f32/depthwise.c',
  'f32/interpolate.c',
  'f32/mask.c',
  'f32/matmul.c',
  'f32/move.c',
  'f32/normalize.c',
  'f32/pool.c',
  'f32/product.c',
  'f32/scale.c',
  'f32/table.c',
  'f32/tile.c',
  'f32/transpose.c',
  'f32/unary.c',
  'f32/winograd.c',
  'f32/winograd_rows.c',
)
bf16_sources = files('f32/conv_bf16.c')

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
    'avx512bf16': {'flags': avx512 + ['-mavx512bf16', '-DDNN_HAS_BF16'], 'extends': 'avx512',
                   'sources': bf16_sources},
  }
elif host_machine.cpu_family() == 'aarch64'
  instruction_sets += {
    'neon': {'flags': []},
    'neondot': {'flags': ['-march=armv8.2-a+dotprod'], 'extends': 'neon'},
    'neonbf16': {'flags': ['-march=armv8.2-a+bf16', '-DDNN_HAS_BF16'], 'extends': 'neon',
                 'sources': bf16_sources},
  }
endif
# No fuzz target runs these, and optimizing and instrumenting them takes minutes.
plain = get_option('fuzzer') ? ['-fno-sanitize=all', '-O0'] : []
foreach name, set : instruction_sets
  base = set.get('extends', name)
  parts += static_library(
    'tuned_' + name,
    set.get('sources', dot_product_sources) + (name == base ? integer_sources + float_sources : []),
    c_args: set['flags'] + plain +
            ['-DDNN_ISA=' + base, '-DDNN_ISA_IS_' + base, '-DDNN_VARIANT=' + name],
    include_directories: private_headers,
  )
endforeach
