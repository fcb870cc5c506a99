// The VERSION of `name@VERSION`, which chooses among the symbols of that name.
#pragma once

#include "base/strbuf.h"
#include "match/pattern.h"

// Whether the symbol has the pattern's version, if that has one. As for the loader, a name without
// any version stands for all of them; but not to a glob, which asks for what that version has.
bool version_fits(const struct pattern *pattern, bool is_glob, struct image *image,
                  const struct symbol *symbol);

// Appends the versions that the image has of the pattern's name, each after a comma or a space.
void version_list(const struct pattern *pattern, struct image *image, struct strbuf *text);
