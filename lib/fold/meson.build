sources += files(
  'affine.c',
  'fold.c',
)
