// At a return the arguments' registers hold other things. What an expression needs of them is
// evaluated at the entry, and carried over in the few slots of `event_class.saved`.
//
// Values from the entry are first only marked. Slots go to the marks that a finished tree still
// has, so a struct of which one member is used takes one slot.
#pragma once

#include "types/value.h"

struct saved {
    const struct expr *slots[MAX_SAVED_VALUES];
    bool is_overfull;
};

// The same value, as a return finds it.
struct value saved_mark(struct arena *arena, const struct value *value);
const struct expr *saved_mark_number(struct arena *arena, const struct expr *expr);

// Replace the marks with slots. If these run out, they set `is_overfull`. `expr` may be NULL.
const struct expr *saved_resolve(struct saved *saved, struct arena *arena, const struct expr *expr);
struct place saved_resolve_place(struct saved *saved, struct arena *arena, struct place place);
