sources += files(
  'engine.c',
  'feed.c',
  'stream.c',
)
