sources += files(
  'fixed.c',
  'op.c',
  'port.c',
  'program.c',
  'quantize.c',
  'target.c',
)
