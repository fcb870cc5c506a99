sources += files(
  'copies.c',
  'event.c',
  'expr.c',
  'goroutine.c',
  'grouping.c',
  'program.c',
  'span.c',
  'stored.c',
  'style.c',
  'words.c',
)
