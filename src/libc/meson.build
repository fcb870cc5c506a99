sources += files(
  'functions.c',
  'identity.c',
  'prototypes.c',
)

libc_generated = custom_target('libc_table.c', output: ['libc_table.c', 'libc_types.so'],
  input: ['generate.py', '..' / 'event' / 'style.c', 'headers.h', 'functions.txt'],
  command: [find_program('python3'), '@INPUT0@', meson.current_source_dir(), '@INPUT1@', '@OUTPUT@',
            cc.cmd_array()])
sources += libc_generated[0]
sources += custom_target('libc_types.c', input: ['..' / 'agent' / 'embed.sh', libc_generated[1]],
  output: 'libc_types.c', command: ['sh', '@INPUT0@', 'libc_types', '@INPUT1@'], capture: true)
