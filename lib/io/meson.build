sources += files(
  'board.c',
  'board_index.c',
  'dump.c',
  'folder.c',
  'image.c',
  'inputs.c',
  'jpeg.c',
  'labels.c',
  'npy.c',
  'png.c',
  'preprocess.c',
)
