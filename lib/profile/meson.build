sources += files(
  'costs.c',
  'errors.c',
  'plot.c',
  'ranking.c',
  'replay.c',
  'report.c',
  'rows.c',
  'saturation.c',
  'stored.c',
  'study.c',
  'table.c',
)
