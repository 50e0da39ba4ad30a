sources += files(
  'decode.c',
  'draw.c',
  'findings.c',
  'text.c',
)
