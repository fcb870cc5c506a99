sources += files(
  'arena.c',
  'error.c',
  'file.c',
  'map.c',
  'memory.c',
  'run.c',
  'strbuf.c',
  'utf8.c',
)
