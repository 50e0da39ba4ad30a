sources += files(
  'adapt.c',
  'conv.c',
  'elementwise.c',
  'lower.c',
  'move.c',
  'operand.c',
  'pool.c',
  'program.c',
  'raw.c',
  'remap.c',
  'tail.c',
  'target.c',
)
