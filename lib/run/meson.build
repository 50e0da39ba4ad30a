sources += files(
  'devices.c',
  'dump.c',
  'engine.c',
  'feed.c',
  'footprint.c',
  'history.c',
  'photo_levels.c',
  'prefetch.c',
  'relay.c',
  'state.c',
  'stats.c',
  'stream.c',
)
