// What tracing cost the program, from a profile's counts and the costs that the trace holds.
//
// An entry is timed after its values are read, and a return before. So a call's duration holds
// about one plain event of its own probes, whatever they record, and all of its callees' probes.
#pragma once

#include "views/profile.h"

struct overhead {
    uint64_t events, events_ns;    // the profile's, and what recording them took
    uint64_t inside_ns, traced_ns; // the part of that within traced calls, and all time in those
};

// All is 0 if the trace holds no costs.
struct overhead overhead_estimate(const struct profile *profile, const struct registry *registry);

// Adds the tiny, hot functions to `names`, first those whose exclusion would save most.
void overhead_advise(const struct profile *profile, const struct registry *registry,
                     struct strings *names);

static inline double overhead_share(const struct overhead *overhead)
{
    return overhead->traced_ns ? (double)overhead->inside_ns / (double)overhead->traced_ns : 0;
}
