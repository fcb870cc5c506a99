sources += files(
  'aggregate.c',
  'export_chrome.c',
  'export_perfetto.c',
  'export_stacks.c',
  'flame_graph.c',
  'groups.c',
  'histogram.c',
  'measures.c',
  'output.c',
  'overhead.c',
  'printer.c',
  'profile.c',
  'protobuf.c',
  'report.c',
  'report_summary.c',
  'report_tables.c',
  'screen.c',
  'show_json.c',
  'show_text.c',
  'slowest.c',
  'styles.c',
  'symbolic.c',
  'table.c',
  'text.c',
  'top.c',
  'top_table.c',
  'tree.c',
  'value_lists.c',
  'value_notes.c',
  'value_objects.c',
  'value_scalars.c',
  'value_variants.c',
  'values.c',
)
libraries += dependency('ncursesw')

# The flame graph's script, as a C string.
flame_script = import('fs').read('flame_graph.js')
flame_script = flame_script.replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'flame_graph_script.h',
  configuration: {'FLAME_GRAPH_SCRIPT': '"' + flame_script + '"'})
