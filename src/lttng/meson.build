sources += files(
  'ctl.c',
  'home.c',
  'library.c',
  'listing.c',
  'tool.c',
  'tracepoint_table.c',
)

# It is loaded on demand, so only its headers are used here.
lttng_ctl = dependency('lttng-ctl', required: get_option('lttng'))
libraries += declare_dependency(
  compile_args: '-DHAVE_LTTNG_CTL=@0@'.format(lttng_ctl.found().to_int()),
  dependencies: lttng_ctl.partial_dependency(compile_args: true, includes: true))
