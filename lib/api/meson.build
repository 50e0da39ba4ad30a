sources += files(
  'devices.c',
  'diff.c',
  'emit.c',
  'labels.c',
  'model.c',
  'plan.c',
  'plan_plot.c',
  'profile.c',
  'quantize.c',
  'run.c',
)
