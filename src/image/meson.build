sources += files(
  'address.c',
  'cursor.c',
  'debug_file.c',
  'debuginfod.c',
  'functions.c',
  'go_pointers.c',
  'go_table.c',
  'go_types.c',
  'image.c',
  'libraries.c',
  'lines.c',
  'mini_debug_info.c',
  'sdt.c',
  'split_units.c',
  'symbols.c',
  'unwind.c',
)
libraries += [dependency('libelf'), dependency('libdw'), dependency('liblzma'), dependency('zlib')]
