sources += files(
  'formats.c',
  'histogram.c',
  'prepare.c',
  'profile.c',
  'profile_file.c',
  'quantize.c',
  'weights.c',
)
