sources += files(
  'devices.c',
  'model.c',
  'plan.c',
  'profile_report.c',
  'quantize.c',
  'run.c',
)
