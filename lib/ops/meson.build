sources += files(
  'accumulate.c',
  'conv.c',
  'correlate.c',
  'elementwise.c',
  'fixed.c',
  'integer_softmax.c',
  'interpolate.c',
  'move.c',
  'normalize.c',
  'op.c',
  'pool.c',
  'port.c',
)
