sources += files(
  'diff.c',
  'svg.c',
  'table.c',
)
