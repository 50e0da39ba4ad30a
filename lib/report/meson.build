sources += files(
  'diff.c',
  'diff_paths.c',
  'svg.c',
  'table.c',
  'terminal.c',
)
