sources += files(
  'call_set.c',
  'catalog.c',
  'live.c',
  'merge.c',
  'pairing.c',
  'payload.c',
  'registry.c',
  'repair.c',
  'selection.c',
  'source_native.c',
  'stack.c',
  'stream_file.c',
  'tail_log.c',
  'trace.c',
)
libraries += cc.find_library('m')
