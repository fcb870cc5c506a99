sources += files(
  'catalog_writer.c',
  'ctf.c',
  'field_names.c',
  'folder.c',
  'metadata.c',
  'tracepoint_table.c',
)
