sources += files(
  'fixed.c',
  'op.c',
  'program.c',
)
