// Reads stored traces from start to end, as one, in memory that does not grow with their length.
#pragma once

#include "reader/call_set.h"
#include "reader/observer.h"

// Zeroed but for the first group of fields, it is ready. It can be read any number of times.
struct trace {
    const struct strings *folders;
    void (*progress)(void *context, double share); // optional; ends each pass with 1
    void *progress_context;

    uint64_t lost, overwritten; // events, in all that was read; none is both
    bool has_calls, has_notes;  // the latter are probe hits and kernel events
    size_t untraced_count;
    const char *incomplete;   // a folder whose writer has not finished, or never did
    bool has_nameless_frames; // backtraces that went through LTTng
    struct error *damage;     // the first thing that could not be read; all the rest was
    struct call_set late_returns;
    bool has_late_returns;
};

// Checks that the folders can be opened, so that no output need be made if they cannot.
MUST_USE struct error *trace_check(const struct trace *trace);

// Tells `observer` everything and has it finish. Damage is not an error here, but kept in `trace`.
MUST_USE struct error *trace_read(struct trace *trace, struct observer *observer);

void trace_fini(struct trace *trace);

#define scoped_trace __attribute__((cleanup(trace_fini))) struct trace

// The trace in the current folder that was written last. The caller frees the name.
MUST_USE struct error *trace_find_newest(char **folder);
