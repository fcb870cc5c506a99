// Narrows a trace to some of its calls. The view behind it sees stacks of those alone, cut to the
// selected time, so the time of a call that is left out counts as its caller's own.
#pragma once

#include "reader/trace.h"

struct id_list {
    VEC_OF(int32_t);
};

// A zeroed selection takes everything. Its patterns are those of a recording: see
// match/subject_set.h.
struct selection {
    struct strings functions; // only these
    struct strings under;     // only these and all that they call
    struct strings pruned;    // not these, nor anything that they call
    struct strings excluded;
    struct id_list pids, tids;
    uint64_t from_ns, to_ns; // since the first event; `to_ns` is 0 for the end
    uint64_t slower_than_ns; // a call whose duration is unknown is kept
    uint64_t depth;          // of the calls that remain; 0 for any
};

// What became of a selection. A zeroed one is empty.
struct selection_outcome {
    struct strings unmatched; // patterns that match nothing in the trace
    struct strings notes;     // sentences on those that were not taken as they are written
    bool is_empty; // it has narrowed the trace to nothing; the next three then hint at why
    bool has_wanted_thread, has_wanted_function;
    uint64_t last_ns; // of what was read, since the first event
    struct arena arena;
};

void selection_outcome_fini(struct selection_outcome *outcome);

// As trace_read().
MUST_USE struct error *selection_read(const struct selection *selection, struct trace *trace,
                                      struct observer *view, struct selection_outcome *outcome);

void selection_fini(struct selection *selection);
