sources += files(
  'call_filter.c',
  'clock_sync.c',
  'consumer.c',
  'goroutine_filter.c',
  'kernel_events.c',
  'packetizer.c',
  'pool.c',
  'stack_filter.c',
  'symbolizer.c',
  'thread_buffer.c',
)
