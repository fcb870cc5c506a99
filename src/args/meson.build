sources += files(
  'described.c',
  'infer.c',
  'layout.c',
  'libc_layouts.c',
  'placement.c',
  'sdt_operands.c',
  'values.c',
  'variant_layout.c',
)
