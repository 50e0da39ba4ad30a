sources += files('choice.c')

# Compiled in every build, so that it is always checked.
without_opencl = static_library('without_opencl', 'absent.c', include_directories: private_headers)
has_opencl = cc.has_header('CL/cl.h', required: get_option('opencl'))
if not has_opencl
  parts += without_opencl
  subdir_done()
endif

# The ICD loader is opened at run time, so only its headers are needed here.
libraries += cc.find_library('dl', required: false)
sources += files(
  'api.c',
  'arena.c',
  'blocks.c',
  'cache.c',
  'conv.c',
  'describe.c',
  'device.c',
  'host.c',
  'launch.c',
  'opencl.c',
  'programs.c',
  'sources.c',
  'tables.c',
  'tune.c',
  'work.c',
)
sources += embed.process(
  'layer.h',
  'kernels/arithmetic.cl',
  'kernels/bias.cl',
  'kernels/blocks.cl',
  'kernels/common.cl',
  'kernels/conv.cl',
  'kernels/matmul.cl',
  'kernels/depthwise.cl',
  'kernels/fixed.cl',
  'kernels/function.cl',
  'kernels/integer_lstm.cl',
  'kernels/integer_softmax.cl',
  'kernels/interpolate.cl',
  'kernels/layer_norm.cl',
  'kernels/level_norm.cl',
  'kernels/level_recurrent.cl',
  'kernels/level_softmax.cl',
  'kernels/lrn.cl',
  'kernels/move.cl',
  'kernels/pool.cl',
  'kernels/quads.cl',
  'kernels/recurrent.cl',
  'kernels/softmax.cl',
  'kernels/steps.cl',
  'kernels/sums.cl',
  'kernels/sweep.cl',
  'kernels/team.cl',
  'kernels/unary.cl',
  'kernels/unpool.cl',
)
