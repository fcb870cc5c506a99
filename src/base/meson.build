sources += files(
  'arena.c',
  'error.c',
  'file.c',
  'map.c',
  'memory.c',
  'reporter.c',
  'root.c',
  'run.c',
  'strbuf.c',
  'utf8.c',
)
