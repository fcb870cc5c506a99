sources += files(
  'diagnosis.c',
  'matcher.c',
  'normalize.c',
  'pattern.c',
  'sdt_pattern.c',
  'subject_set.c',
  'suggest.c',
  'whitelist.c',
)
