sources += files(
  'diff.c',
  'emit.c',
  'model.c',
  'plan.c',
  'plan_plot.c',
  'profile.c',
  'quantize.c',
  'run.c',
)
