sources += files(
  'fixed.c',
  'op.c',
  'planes.c',
  'port.c',
  'program.c',
  'quantize.c',
  'strips.c',
  'target.c',
)
