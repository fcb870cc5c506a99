sources += files(
  'bounded_catalog.c',
  'catalog_writer.c',
  'ctf.c',
  'discard.c',
  'field_names.c',
  'folder.c',
  'metadata.c',
  'reader_watch.c',
  'rotation.c',
  'streams.c',
)
