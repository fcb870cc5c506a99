// Counts and times for each function, probe and kind of kernel event.
//
// Total time is the time for which a thread was inside a function, so recursion counts once. Self
// time leaves out the traced calls that it made. Both take a call that never returned up to its
// thread's last event inside it; the percentiles take only calls that were seen from start to end.
#pragma once

#include "reader/observer.h"
#include "views/histogram.h"
#include "views/measures.h"

// A function on one thread. A call that ends sets `covered_ns` to what it was at the call's start
// plus the call's time, which overwrites whatever recursive calls added meanwhile.
struct profile_cell {
    struct profile_row *row;
    uint64_t covered_ns;
    uint32_t thread_index;
};

// The value of one key of a group.
struct group_key {
    char *text, *json;
    char *symbol; // its symbolic form (views/symbolic.h), or NULL
    char *lines;  // a backtrace with a line for each frame, or NULL
};

struct profile_row {
    struct profile_cell first_cell; // here to share the cache with the counts
    uint64_t calls, returns, total_ns, self_ns;
    struct histogram durations;
    uint64_t outermost_calls; // or hits of a probe outside any call
    uint64_t unwound, left_by_jump, guessed;
    uint64_t calls_before, calls_per_s; // for a live view to keep
    const struct traced *traced;
    struct thread_ids thread; // zeroed unless the profile is per thread
    struct measures measures;
    // These two are set in a group's row (views/groups.h). That of the other values has no keys.
    char *keys_label;
    vec(struct group_key) keys;
};

struct profile_rows {
    VEC_OF(struct profile_row *);
};

// Zeroed but for `is_per_thread`, it is ready.
struct profile {
    bool is_per_thread;
    struct profile_rows rows;   // in order of appearance, until someone sorts them
    uint64_t lost, overwritten; // events; the second is a part of the first

    vec(struct profile_cell *) recent_cells; // by the index of a function
    struct map cells, hosted_cells, rows_by_function;
    struct arena arena;
};

// These take the call's `mark` and `view`.
void profile_open(struct profile *profile, const struct thread *thread, struct call *call,
                  const struct event *entry);
void profile_close(const struct call *call, const struct ending *ending);
// These two return the row that they have added to.
struct profile_row *profile_note(struct profile *profile, const struct thread *thread,
                                 const struct event *event);
struct profile_row *profile_tally(struct profile *profile, const struct traced *traced,
                                  const struct tally *tally);
// For a row of either kind. It leaves the measures alone.
void profile_add_tally(struct profile_row *row, const struct tally *tally);
void profile_fini(struct profile *profile);

static inline struct profile_row *profile_row_of(const struct call *call)
{
    return ((const struct profile_cell *)call->view)->row;
}

// An order of rows: by a number and then by calls, the greatest first, or else by name.
struct profile_order {
    const char *name;
    long double (*key)(const struct profile_row *row);
};

enum { BY_TOTAL, BY_SELF, BY_CALLS, BY_P50, BY_P99, BY_MAX, BY_SUM, BY_NAME, PROFILE_ORDER_COUNT };
extern const struct profile_order profile_orders[PROFILE_ORDER_COUNT];

MUST_USE struct error *profile_find_order(const char *name, const struct profile_order **out);
// Rows of one kind stay together, and within it those of one thread.
void profile_sort(struct profile_rows *rows, const struct profile_order *order);
void profile_rows_fini(struct profile_rows *rows);
