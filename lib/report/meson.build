sources += files(
  'diff.c',
  'table.c',
)
