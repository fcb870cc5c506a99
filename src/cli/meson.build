sources += files(
  'command.c',
  'list.c',
  'list_output.c',
  'options.c',
  'what.c',
)
libraries += dependency('json-c')
