sources += files(
  'event.c',
  'expr.c',
  'goroutine.c',
  'words.c',
  'program.c',
  'stored.c',
)
