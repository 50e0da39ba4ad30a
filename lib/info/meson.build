sources += files(
  'describe.c',
  'ports.c',
  'text.c',
)
