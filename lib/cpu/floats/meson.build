float_sources = files(
  'arithmetic.c',
  'conv.c',
  'depthwise.c',
  'pool.c',
  'table.c',
)
