sources += files(
  'classes.c',
  'kernel.c',
  'paths.c',
  'rings.c',
  'timeline.c',
  'tracefs.c',
)
libraries += dependency('libtraceevent', include_type: 'system')

sources += custom_target('syscall_names.inc', input: 'syscall_names.sh',
  output: 'syscall_names.inc', command: ['sh', '@INPUT@', cc.cmd_array()], capture: true)
