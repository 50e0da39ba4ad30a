sources += files(
  'dump.c',
  'engine.c',
  'feed.c',
  'stream.c',
)
