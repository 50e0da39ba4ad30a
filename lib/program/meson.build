sources += files(
  'fixed.c',
  'op.c',
  'port.c',
  'program.c',
  'quantize.c',
  'strips.c',
  'target.c',
)
