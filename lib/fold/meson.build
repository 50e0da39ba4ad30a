sources += files(
  'affine.c',
  'fold.c',
  'fuse.c',
)
