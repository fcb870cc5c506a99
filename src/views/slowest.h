// The slowest calls of a trace, with their arguments and results.
#pragma once

#include "reader/observer.h"

struct slow_call {
    uint64_t duration_ns, entry_ns, number;
    struct thread_ids thread;
    const struct traced *traced;
    char *arguments, *result; // as in source; `result` is NULL if it has none
    char *json_arguments, *json_result;
};

// Zeroed but for `limit`, it is ready. The calls must have their arguments.
struct slowest {
    size_t limit;
    VEC_OF(struct slow_call);
    uint64_t least_ns; // a call must take this long to be of interest
};

void slowest_close(struct slowest *slowest, const struct registry *registry,
                   const struct thread *thread, const struct call *call,
                   const struct ending *ending);
// Leaves at most `limit` calls, the slowest first.
void slowest_trim(struct slowest *slowest);
void slowest_fini(struct slowest *slowest);
