// The rows of `report`, `stat` and `top`: one for each function and, with `--by`, one for each
// group. They come out the same from events as from counters that were kept in the process.
//
// A call adds to the sums exactly if it has all the keys.
#pragma once

#include "views/groups.h"

struct aggregate {
    struct profile profile;
    struct groups groups;
    struct map places; // by the classes of an entry and its return
    // A bit for each key, and for each measure, that some class has; and for each that is a number.
    uint32_t found_keys, found_measures, found_numbers;
};

// It borrows `grouping`.
void aggregate_init(struct aggregate *aggregate, const struct grouping *grouping,
                    bool is_per_thread);
void aggregate_fini(struct aggregate *aggregate);
// Empties it, for the next interval.
void aggregate_reset(struct aggregate *aggregate);

// After profile_open(). If anything is grouped or summed, the call must have its arguments.
void aggregate_close(struct aggregate *aggregate, const struct registry *registry,
                     const struct thread *thread, const struct call *call,
                     const struct ending *ending);
void aggregate_note(struct aggregate *aggregate, const struct registry *registry,
                    const struct thread *thread, const struct event *event);
// As in struct observer_ops.
void aggregate_tally(struct aggregate *aggregate, const struct registry *registry,
                     const struct tally *tally, const struct event *entry,
                     const struct event *back);

// Refuses a key or a measure that no call had, if there were any calls.
MUST_USE struct error *aggregate_check(const struct aggregate *aggregate);

// The groups if there are any, and else the functions.
static inline struct profile_rows *aggregate_rows(struct aggregate *aggregate)
{
    return aggregate->groups.rows.count ? &aggregate->groups.rows : &aggregate->profile.rows;
}
