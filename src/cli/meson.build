sources += files(
  'command.c',
  'list.c',
  'list_output.c',
  'live.c',
  'options.c',
  'reading.c',
  'report.c',
  'show.c',
  'terminal.c',
  'what.c',
)
