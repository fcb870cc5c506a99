sources += files(
  'catalog_writer.c',
  'ctf.c',
  'discard.c',
  'field_names.c',
  'folder.c',
  'metadata.c',
)
