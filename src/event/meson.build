sources += files(
  'event.c',
  'expr.c',
  'words.c',
  'program.c',
  'stored.c',
)
