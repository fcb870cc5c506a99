sources += files(
  'code.c',
  'convention.c',
  'entry_kind.c',
  'frame_use.c',
  'instruction.c',
  'operands.c',
  'padding.c',
  'patch.c',
  'references.c',
  'register_use.c',
  'relocate.c',
  'resolvers.c',
  'scan.c',
  'shadow_stack.c',
  'slots.c',
  'syscalls.c',
  'window_order.c',
  'windows.c',
)
libraries += cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')
sources += files(
  'assembler.c',
  'frames.c',
  'host.c',
  'registers.c',
  'resident.c',
  'shim_code.c',
  'stub_call.c',
  'stub_values.c',
  'stubs.c',
)
libraries += cc.find_library('Zydis')
