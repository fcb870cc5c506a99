// The first half of targets_find(): from each symbol that a pattern has matched to the code that it
// stands for, less what is excluded.
#pragma once

#include "plan/exclusions.h"
#include "plan/thunks.h"

// One reason to trace the function at `address`.
struct candidate {
    uint64_t address;
    const struct function *function;
    const struct function *named; // the one that has the name: an IFUNC's resolver, or `function`
    const struct match *match;
    const struct symbol *symbol;
    const char *refusal;
    const struct fold_member *member;
    const struct symbol *thunk; // these two as in struct probe_target
    const struct function *method;
};

struct refused_pattern {
    const char *text, *reason;
};

struct finder {
    struct image *image;
    struct arena *arena;
    bool interposes;
    struct exclusions excluded;
    struct thunks thunks;
    vec(struct candidate) candidates;
    struct folds *folds;
    vec(struct refused_pattern) refused;
    struct targets *targets; // for plan/targets.c
};

// Fills the finder's exclusions, its refused patterns, and its candidates by address.
void candidates_find(struct finder *finder, struct rules *rules, const struct matches *matches,
                     bool is_main);

static inline bool symbol_is_ifunc(const struct symbol *symbol)
{
    return symbol && symbol->type == STT_GNU_IFUNC;
}

// Whether the first caller of its --libcalls imports it by that name.
bool candidate_is_imported(const struct candidate *candidate);
// Whether every function is being traced. Code that only leads on to a body is then shown too.
bool candidate_is_one_of_all(const struct candidate *candidate);
// Its place among the exclusions.
uint64_t candidate_place(const struct candidate *candidate);
