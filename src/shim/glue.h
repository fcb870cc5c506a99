// The file in which the user's formatters are compiled: their source, and then a function for each
// mapping. Its #line marks make a compiler blame the user's own files.
#pragma once

#include "shim/shim.h"

bool glue_is_needed(const struct shim *shim);
bool glue_is_cxx(const struct shim *shim);

MUST_USE struct error *glue_write(const struct shim *shim, struct strbuf *out);
// The -I and -D options that it needs, as a compiler's @file.
void glue_write_options(const struct shim *shim, struct strbuf *out);

// The first mapping whose line or formatter the complaints name, or NULL.
const struct formatter_mapping *glue_find_blamed(const struct shim *shim, const char *complaints);
