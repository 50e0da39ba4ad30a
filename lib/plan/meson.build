sources += files(
  'buffers.c',
  'check.c',
  'lifetime.c',
  'occupancy.c',
  'place.c',
  'plan.c',
  'store.c',
)
