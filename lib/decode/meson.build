sources += files(
  'accuracy.c',
  'board.c',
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
