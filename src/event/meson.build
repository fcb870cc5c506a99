sources += files(
  'copies.c',
  'event.c',
  'expr.c',
  'goroutine.c',
  'words.c',
  'program.c',
  'span.c',
  'stored.c',
)
