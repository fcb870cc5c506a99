// Lists of compiled conditions, and how they are joined into one.
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "event/expr.h"

struct conditions {
    VEC_OF(const struct expr *);
};

// A balanced tree of EXPR_BOTH or EXPR_EITHER. NULL if there are no conditions.
const struct expr *conditions_join(struct arena *arena, enum expr_op op,
                                   const struct expr *const *conditions, size_t count);
