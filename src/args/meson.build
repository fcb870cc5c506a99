sources += files(
  'described.c',
  'dynamic_layout.c',
  'infer.c',
  'known_layout.c',
  'layout.c',
  'libc_layouts.c',
  'placement.c',
  'sdt_operands.c',
  'values.c',
  'variant_layout.c',
)
