sources += files(
  'described.c',
  'infer.c',
  'layout.c',
  'placement.c',
  'sdt_operands.c',
  'values.c',
)
