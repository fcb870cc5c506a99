// `[OBJECT:][PROVIDER:]NAME`, which chooses SDT probes. The provider and the name are globs.
#pragma once

#include "base/arena.h"

#include <stdbool.h>

struct sdt_pattern {
    const char *object_end; // the colon after OBJECT in the text, or NULL
    const char *provider, *name;
};

// Borrows `text`. False if a part of it is empty.
bool sdt_pattern_parse(struct arena *arena, const char *text, struct sdt_pattern *pattern);
// Leaves the object to the caller.
bool sdt_pattern_matches(const struct sdt_pattern *pattern, const char *provider, const char *name);
