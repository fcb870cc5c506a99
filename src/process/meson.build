sources += files(
  'confinement.c',
  'foothold.c',
  'launch.c',
  'maps.c',
  'memory.c',
  'pause.c',
  'proc.c',
  'tracee.c',
)
