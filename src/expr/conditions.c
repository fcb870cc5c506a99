#include "expr/conditions.h"

const struct expr *conditions_join(struct arena *arena, enum expr_op op,
                                   const struct expr *const *conditions, size_t count)
{
    if (count <= 1)
        return count ? *conditions : NULL;
    return expr_binary(arena, op, conditions_join(arena, op, conditions, count / 2),
                       conditions_join(arena, op, conditions + count / 2, count - count / 2));
}
