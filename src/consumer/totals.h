// What has reached a sink, and what has not.
#pragma once

#include "event/stream.h"

struct event_totals {
    uint64_t calls, events, lost;
    uint64_t overwritten;           // those of the lost that made way for newer ones
    uint64_t unwritten;             // those of the lost that the sink never learnt of
    uint64_t kept_unfiltered;       // entries that were kept before their return could be judged
    uint64_t snapshots, suppressed; // the triggers that were served, and those beyond the rate
    uint64_t longest_candidate_ns;  // of the calls that were put to a trigger's condition
    uint64_t filtered;              // hits that a filter rejected
    uint64_t unjudged_tail_calls; // they have a filter on their return, but no return of their own
    uint64_t too_quick, longest_quick_ns; // calls that --slower-than dropped
    struct removal removal;               // which the counts above do not reflect
};

// A snapshot that a trigger has caused.
struct snapshot_note {
    uint64_t number, time_ns;
    uint64_t events;
    const char *function; // NULL if the thread never said, and the rest is then unknown too
    const char *filters;  // NULL if the condition has none
    uint64_t duration_ns; // or DURATION_UNKNOWN
    int32_t tid;
};
