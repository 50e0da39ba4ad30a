sources += files(
  'accuracy.c',
  'boxes.c',
  'classes.c',
  'decode.c',
  'draw.c',
  'findings.c',
  'font.c',
  'interpret.c',
  'reading.c',
  'text.c',
)
