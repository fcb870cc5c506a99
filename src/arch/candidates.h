// The ways in which a type may be passed, where its description does not settle that.
#pragma once

#include "arch/convention.h"

enum { MAX_CANDIDATES = 16 };

struct type_candidate {
    const struct type *type; // convention_place() puts it where the real one would be
    bool is_remote;          // so rare that it counts only once the others are refuted
    bool has_unknown_size;   // so neither its own place is known, nor any on the stack after it
};

struct candidates {
    struct type_candidate items[MAX_CANDIDATES];
    size_t count;
};

// Lists at least one, the likeliest first.
void candidates_list(struct arena *arena, struct dialect dialect, const struct type *type,
                     struct candidates *list);
