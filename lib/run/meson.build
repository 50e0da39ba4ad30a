sources += files(
  'devices.c',
  'dump.c',
  'engine.c',
  'feed.c',
  'footprint.c',
  'photo_levels.c',
  'prefetch.c',
  'relay.c',
  'stream.c',
)
