sources += files(
  'data.c',
  'function.c',
  'layout.c',
  'shape.c',
  'strided.c',
  'type.c',
)
