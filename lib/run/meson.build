sources += files(
  'dump.c',
  'engine.c',
  'feed.c',
  'footprint.c',
  'relay.c',
  'stream.c',
)
