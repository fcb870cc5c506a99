sources += files(
  'matcher.c',
  'normalize.c',
  'pattern.c',
  'suggest.c',
  'whitelist.c',
)
