sources += files(
  'diagnosis.c',
  'full_names.c',
  'matcher.c',
  'needle.c',
  'normalize.c',
  'pattern.c',
  'sdt_pattern.c',
  'subject_set.c',
  'suggest.c',
  'version.c',
  'whitelist.c',
)
