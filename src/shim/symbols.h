// The files that give a shim its symbols. Only here does a name of the library become more than a
// string, and then always within quotes.
#pragma once

#include "shim/shim.h"

// Assembly, with an entry point for each export.
void symbols_write_entry_points(const struct shim *shim, struct strbuf *out);
// The linker's version script.
void symbols_write_versions(const struct shim *shim, struct strbuf *out);
// A header that renames those of the shim's own functions that the library has a namesake of.
void symbols_write_renamings(const struct shim *shim, struct strbuf *out);

// Checks that the shim which was built defines every export.
MUST_USE struct error *symbols_check(const struct shim *shim, const char *path);
