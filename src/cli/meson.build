sources += files(
  'command.c',
  'options.c',
)
