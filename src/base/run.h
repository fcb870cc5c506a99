// Runs another program to its end.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

// `arguments` ends with NULL, and its first is looked for in PATH. What the program prints, on
// either stream, is appended to `output`. It is an error only if the program can't be run.
MUST_USE struct error *run_program(const char *const *arguments, struct strbuf *output,
                                   bool *has_succeeded);
