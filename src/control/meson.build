sources += files(
  'address.c',
  'client.c',
  'habits.c',
  'options.c',
  'parse.c',
  'probe_options.c',
  'process_options.c',
  'script.c',
  'server.c',
  'signals.c',
  'status.c',
  'wire.c',
)
