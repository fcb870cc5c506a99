sources += files(
  'compile.c',
  'conditions.c',
  'context.c',
  'lexer.c',
  'libc_call.c',
  'operand.c',
  'operators.c',
  'registers.c',
  'saved.c',
  'scope.c',
  'signs.c',
  'syntax.c',
)
