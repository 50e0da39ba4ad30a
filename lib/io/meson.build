sources += files(
  'board.c',
  'board_index.c',
  'class_image.c',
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

minizip = dependency('minizip', required: get_option('zip'))
# Compiled in every build, so that it is always checked.
without_zip = static_library('without_zip', 'zip_absent.c', include_directories: private_headers)
if minizip.found()
  libraries += minizip
  sources += files('zip.c')
else
  parts += without_zip
endif
