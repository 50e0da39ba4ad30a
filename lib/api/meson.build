sources += files(
  'diff.c',
  'emit.c',
  'model.c',
  'plan.c',
  'profile.c',
  'quantize.c',
  'run.c',
  'trade.c',
)
