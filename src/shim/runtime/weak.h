// A program may test a weak reference to learn whether a library is there. The loader has bound it
// to the shim, so without the library it is set to NULL again.
#pragma once

void weak_restore(void);
