sources += files(
  'check.c',
  'lifetime.c',
  'place.c',
  'plan.c',
  'store.c',
)
