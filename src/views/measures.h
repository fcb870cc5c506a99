// What the calls of one row add up to, for `--sum` and `--histogram=FIELD`.
#pragma once

#include "event/stored.h"
#include "event/tally.h"
#include "views/text.h"

// A zeroed one is empty.
struct measures {
    __int128 integer_sum;
    long double real_sum;
    uint64_t *value_counts; // VALUE_BUCKETS, or NULL
    uint64_t unmeasured;    // calls that have the field, and no value for it
    bool has_sum, has_reals, is_guessed;
};

// `value` is a number, or leads to one. Says whether it was there.
bool measures_add(struct measures *measures, enum measure_use use, struct stored_value value);
// `sum` is how the probe reads that, or NULL.
void measures_add_tally(struct measures *measures, const struct tally *tally,
                        const struct measure *sum);
void measures_fini(struct measures *measures);

static inline long double measures_sum(const struct measures *measures)
{
    return (long double)measures->integer_sum + measures->real_sum;
}

// The sum with its marks, or "-" if there is none.
struct short_text measures_describe_sum(const struct measures *measures);
// As a number of JSON, or null.
void measures_add_sum(const struct measures *measures, struct strbuf *out);
