sources += files(
  'request.c',
)
