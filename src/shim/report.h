// Says what a shim will record of a function.
#pragma once

#include "shim/shim.h"

// Appends one line, without its end: "scale(double by, Point at by ostream) -> int  [guessed: by]".
void shim_report_function(const struct shimmed *function, struct strbuf *line);
