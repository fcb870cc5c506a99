sources += files(
  'address_names.c',
  'call_set.c',
  'calls.c',
  'catalog.c',
  'catalog_classes.c',
  'catalog_parser.c',
  'cut_off.c',
  'foreign.c',
  'goroutines.c',
  'live.c',
  'merge.c',
  'nesting.c',
  'pairing.c',
  'payload.c',
  'registry.c',
  'repair.c',
  'selection.c',
  'source_native.c',
  'spans.c',
  'stack.c',
  'stream_file.c',
  'tail_log.c',
  'threads.c',
  'trace.c',
  'unwinding.c',
)
libraries += cc.find_library('m')

# It is loaded on demand, so only its headers are used here.
babeltrace = dependency('babeltrace2', required: get_option('babeltrace'))
if babeltrace.found()
  sources += files('babeltrace_events.c', 'source_babeltrace.c')
  libraries += babeltrace.partial_dependency(compile_args: true, includes: true)
else
  sources += files('source_absent.c')
endif
