// Probes on the copies that a compiler has made of a function inside its callers. A copy has a
// start and parameters but no return, so -f records an entry there, and --probe its usual event.
#pragma once

#include "plan/job.h"
#include "types/dwarf_search.h"

struct inlined_choice {
    const struct inlined_function *function;
    struct pattern *pattern;
    enum match_rank rank;
};

// Those of one function are next to each other, the exact names first.
struct inlined_choices {
    VEC_OF(struct inlined_choice);
};

// For the job's `functions` or `instructions`. Call it before the symbols are matched: a copy's
// name may be a closer match than any of theirs.
void inlined_choose(struct job *job, struct matcher *matcher, struct inlined_choices *choices);

void inlined_add_entries(struct job *job, const struct inlined_choices *choices);
void inlined_add_probes(struct job *job, const struct inlined_choices *choices);
