sources += files(
  'data.c',
  'function.c',
  'image.c',
  'inputs.c',
  'jpeg.c',
  'layout.c',
  'npy.c',
  'png.c',
  'preprocess.c',
  'shape.c',
  'strided.c',
  'type.c',
)
