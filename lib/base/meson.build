sources += files(
  'cells.c',
  'cpus.c',
  'error.c',
  'json.c',
  'map.c',
  'memory.c',
  'output.c',
  'source.c',
  'text.c',
  'threads.c',
)
