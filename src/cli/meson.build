sources += files(
  'command.c',
  'options.c',
  'what.c',
)
