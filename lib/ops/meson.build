sources += files(
  'conv.c',
  'elementwise.c',
  'fixed.c',
  'interpolate.c',
  'move.c',
  'normalize.c',
  'op.c',
  'pool.c',
  'port.c',
)
