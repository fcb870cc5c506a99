// The callers that were compiled with a function's body in view. Only they can have been told what
// it ignores, or have had their calls rewritten. All others keep to the calling convention.
#pragma once

#include "arch/accesses.h"
#include "arch/branches.h"
#include "base/map.h"

struct values;

// How many calls are looked at for one value.
enum { MAX_JUDGED_CALLS = 64 };

// A zeroed one is filled on demand.
struct call_graph {
    struct map scans;     // a unit, or 0 for the whole image -> struct call_list
    struct map callers;   // a function's address -> struct call_list
    struct map accesses;  // a function's address -> struct accesses
    struct map calls;     // the address of a call in those -> struct access
    struct map callees;   // for accesses_find()
    struct map variables; // for args/earlier_stores.h
};

void call_graph_fini(struct call_graph *graph);

struct call_list {
    const struct call_site *items;
    size_t count;
};

struct call_list call_graph_informed_callers(struct values *values,
                                             const struct function *function);
struct accesses call_graph_accesses(struct values *values, const struct function *function);
// Whether the function reads, or takes the address of, some of these bytes of its arguments on the
// stack.
bool call_graph_reads_stack(struct values *values, const struct function *function, int64_t offset,
                            uint64_t size);
// Among the accesses of the caller. NULL if none of its paths leads there.
const struct access *call_graph_find_call(struct values *values, const struct call_site *site);
// Those of `registers` that each informed caller is seen to set for the call; to anything but 0,
// unless `may_be_zero`.
uint64_t call_graph_find_set_up(struct values *values, const struct function *function,
                                uint64_t registers, bool may_be_zero);
