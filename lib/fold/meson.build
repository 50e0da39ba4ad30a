sources += files(
  'affine.c',
  'fold.c',
  'fuse.c',
  'pipecnn.c',
  'stencil.c',
)
