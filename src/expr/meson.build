sources += files(
  'compile.c',
  'conditions.c',
  'context.c',
  'lexer.c',
  'operand.c',
  'operators.c',
  'saved.c',
  'scope.c',
  'signs.c',
  'syntax.c',
)
