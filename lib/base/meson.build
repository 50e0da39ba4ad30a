sources += files(
  'cells.c',
  'cpus.c',
  'error.c',
  'map.c',
  'memory.c',
  'output.c',
  'source.c',
  'text.c',
  'threads.c',
)
