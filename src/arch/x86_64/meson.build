sources += files(
  'code.c',
  'entry_kind.c',
  'frame_use.c',
  'instruction.c',
  'operands.c',
  'padding.c',
  'patch.c',
  'references.c',
  'relocate.c',
  'resolvers.c',
  'scan.c',
  'slots.c',
  'syscalls.c',
  'window_order.c',
  'windows.c',
)
libraries += cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')
