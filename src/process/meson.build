sources += files(
  'choice.c',
  'confinement.c',
  'foothold.c',
  'launch.c',
  'maps.c',
  'memory.c',
  'namespace.c',
  'pause.c',
  'proc.c',
  'tracee.c',
)
