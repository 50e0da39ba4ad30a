sources += files(
  'baseline.c',
  'diff.c',
  'diff_board.c',
  'diff_paths.c',
  'diff_trace.c',
  'plan.c',
  'plan_plot.c',
  'plan_screen.c',
  'svg.c',
  'table.c',
  'terminal.c',
  'units.c',
)
