// How a fold is made from symbols. Only plan/folds.c and plan/fold_search.c use this.
#pragma once

#include "plan/folds.h"

// The symbols at one address that surely stand for the same function.
struct name_group {
    vec(const struct symbol *) symbols;
    const char *name; // if it has none
    uint64_t jump;
    bool is_function; // of its own, and not just an alias
};

struct name_groups {
    VEC_OF(struct name_group);
};

void name_groups_fini(struct name_groups *groups);

#define scoped_name_groups __attribute__((cleanup(name_groups_fini))) struct name_groups

void name_groups_add(const struct function *function, struct name_groups *groups);
// Leaves a group for each function that starts there. The first gets the aliases.
void name_groups_add_functions(struct folds *folds, const struct function *code,
                               struct name_groups *functions);
// `code` with the group's symbols alone.
struct function name_group_view(const struct function *code, const struct name_group *group);

bool folds_may_hold(const struct folds *folds, const struct function *function);
// For fewer than two groups, the result stands for no fold in `by_address`.
struct fold *folds_make(struct folds *folds, const struct function *code,
                        const struct name_groups *groups);
