// Steps through a container by its description (abi/walk.h), and checks each link on the way.
//
// The container may be changing, half made or destroyed. Every read goes through agent/fetch.h,
// which must be eager, and every step is taken from the evaluation's allowance.
#pragma once

#include "agent/evaluation.h"

// A walk has expressions, and an expression may search, so the caller hands in evaluate().
typedef struct outcome walk_evaluator(struct evaluation *evaluation, program_ref expr);

struct walker {
    walk_evaluator *evaluate;
    const struct program_walk *walk;
    struct value_object container;
    uint64_t variables[WALKED_KEY + 1];
    uint64_t length; // WALK_NO_LENGTH if the container keeps none
    uint64_t count;  // of the elements so far
    uint64_t node, next, end, edge, slots;
    uint64_t height; // of `node` in a B-tree, where `next` is its next slot
    // Once there is no further element: VALUE_OK at the true end, and VALUE_CUT if the elements so
    // far are good. After any other state they are not.
    uint32_t state;
};

#define WALK_NO_LENGTH UINT64_MAX

void walk_start(struct evaluation *evaluation, walk_evaluator *evaluator, struct walker *walker,
                const struct program_walk *walk, struct value_object container);
// Says whether there is a further element, which is then the variable WALKED_ELEMENT.
bool walk_next(struct evaluation *evaluation, struct walker *walker);

// Evaluates an expression that sees the container and the variables. A failure ends the walk.
uint64_t walk_evaluate(struct evaluation *evaluation, struct walker *walker, program_ref expr);

// For EXPR_SEARCH.
struct outcome walk_search(struct evaluation *evaluation, walk_evaluator *evaluator,
                           const struct program_expr *expr, uint64_t address, uint64_t key);
