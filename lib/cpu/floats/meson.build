float_sources = files(
  'arithmetic.c',
  'conv.c',
  'dense.c',
  'depthwise.c',
  'interpolate.c',
  'move.c',
  'normalize.c',
  'pool.c',
  'table.c',
  'tile.c',
  'unary.c',
  'winograd.c',
)
