sources += files(
  'accumulate.c',
  'byte_bias.c',
  'conv.c',
  'elementwise.c',
  'float_blend.c',
  'integer_softmax.c',
  'interpolate.c',
  'matmul.c',
  'move.c',
  'normalize.c',
  'pool.c',
  'window.c',
)
