sources += files(
  'plot.c',
  'report.c',
  'search.c',
)
