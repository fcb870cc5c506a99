// Remembers why a pattern or a clause was refused, to report it if no object can satisfy it.
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdbool.h>

struct diagnosis {
    bool is_met;                // in some object
    const char *message, *hint; // of the first refusal
    const char *origin;         // where a script asked for it, or NULL
};

// Keeps the first refusal, and frees `error`. Returns its message, which lives in `arena`.
const char *diagnosis_refuse(struct diagnosis *diagnosis, struct arena *arena, struct error *error);
// The first refusal, unless the request was met somewhere.
MUST_USE struct error *diagnosis_error(const struct diagnosis *diagnosis);
