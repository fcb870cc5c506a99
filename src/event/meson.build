sources += files(
  'event.c',
  'expr.c',
)
