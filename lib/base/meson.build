sources += files(
  'cells.c',
  'characters.c',
  'cpus.c',
  'error.c',
  'interrupts.c',
  'json.c',
  'map.c',
  'memory.c',
  'output.c',
  'source.c',
  'text.c',
  'threads.c',
)
