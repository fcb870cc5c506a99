// Writes the C file that holds a shim's plan as data (abi/shim.h).
#pragma once

#include "shim/shim.h"

void table_write(const struct shim *shim, struct strbuf *out);
