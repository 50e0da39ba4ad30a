sources += files(
  'board.c',
  'board_index.c',
  'class_image.c',
  'csv.c',
  'dump.c',
  'folder.c',
  'image.c',
  'inputs.c',
  'item.c',
  'labels.c',
  'labels/lines.c',
  'labels/tree.c',
  'listing.c',
  'npy.c',
  'npz.c',
  'photo/bmp.c',
  'photo/exif.c',
  'photo/jpeg.c',
  'photo/photo.c',
  'photo/png.c',
  'photo/ppm.c',
  'png.c',
  'preprocess.c',
  'trace.c',
  'resample.c',
)

# Each optional library has a file that uses it, and a stand-in that refuses its format.
foreach name, optional : {
  'zip': {'package': 'minizip', 'file': 'zip'},
  'webp': {'package': 'libwebp', 'file': 'photo/webp'},
  'yaml': {'package': 'yaml-0.1', 'file': 'labels/yaml'},
}
  library = dependency(optional['package'], required: get_option(name), kwargs: linking)
  # Compiled in every build, so that it is always checked.
  absent = static_library('without_' + name, optional['file'] + '_absent.c', include_directories: private_headers, dependencies: dependency('jansson'))
  if library.found()
    libraries += library
    sources += files(optional['file'] + '.c')
  else
    parts += absent
  endif
endforeach
