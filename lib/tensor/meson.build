sources += files(
  'data.c',
  'function.c',
  'indexing.c',
  'layout.c',
  'packed.c',
  'shape.c',
  'strided.c',
  'type.c',
  'typed.c',
)
