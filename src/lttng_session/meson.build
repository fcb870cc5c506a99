sources += files(
  'commands.c',
  'daemon.c',
  'rules.c',
  'setup.c',
)
