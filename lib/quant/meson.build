sources += files(
  'design.c',
  'formats.c',
  'histogram.c',
  'layer.c',
  'prepare.c',
  'profile.c',
  'profile_file.c',
  'qformat.c',
  'quantize.c',
  'rewrite.c',
  'weights.c',
)
