sources += files(
  'buffers.c',
  'check.c',
  'choose.c',
  'flow.c',
  'groups.c',
  'lifetime.c',
  'occupancy.c',
  'order.c',
  'place.c',
  'plan.c',
  'store.c',
  'sweep.c',
)
