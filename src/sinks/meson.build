sources += files(
  'catalog_writer.c',
  'ctf.c',
  'folder.c',
  'metadata.c',
)
