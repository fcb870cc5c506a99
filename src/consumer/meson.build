sources += files(
  'call_filter.c',
  'class_registry.c',
  'clock_sync.c',
  'consumer.c',
  'goroutine_filter.c',
  'kernel_events.c',
  'packetizer.c',
  'pool.c',
  'stack_filter.c',
  'sweep.c',
  'symbolizer.c',
  'thread_buffer.c',
)
