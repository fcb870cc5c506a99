sources += files(
  'arena.c',
  'error.c',
  'file.c',
  'map.c',
  'memory.c',
  'reporter.c',
  'root.c',
  'run.c',
  'saved_root.c',
  'snapshot.c',
  'strbuf.c',
  'utf8.c',
)
