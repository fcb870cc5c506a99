sources += files(
  'dwarf.c',
  'infer.c',
  'layout.c',
  'sdt_operands.c',
  'values.c',
)
