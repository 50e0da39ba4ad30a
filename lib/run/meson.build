sources += files(
  'dump.c',
  'engine.c',
  'feed.c',
  'footprint.c',
  'prefetch.c',
  'relay.c',
  'stream.c',
)
