// Counts durations in 64 buckets for each power of two, so a bucket's middle is within 0.8% of all
// that it holds. Only the span between the least and the greatest takes memory. Zeroed, it is
// empty.
#pragma once

#include "views/output.h"

#include <stddef.h>
#include <stdint.h>

enum { HISTOGRAM_STEP_BITS = 6, HISTOGRAM_STEPS = 1 << HISTOGRAM_STEP_BITS };

struct histogram {
    uint64_t *counts;
    uint32_t first, length; // the buckets that `counts` covers
    uint64_t count, min_ns, max_ns;
};

void histogram_cover(struct histogram *histogram, uint32_t bucket);

static inline uint32_t histogram_bucket(uint64_t duration_ns)
{
    uint32_t shift =
        (uint32_t)(63 - HISTOGRAM_STEP_BITS - __builtin_clzll(duration_ns | HISTOGRAM_STEPS));
    return (shift << HISTOGRAM_STEP_BITS) + (uint32_t)(duration_ns >> shift);
}

static inline void histogram_add(struct histogram *histogram, uint64_t duration_ns)
{
    uint32_t bucket = histogram_bucket(duration_ns);
    if (__builtin_expect(bucket - histogram->first >= histogram->length, 0))
        histogram_cover(histogram, bucket);
    histogram->counts[bucket - histogram->first]++;
    histogram->count++;
    histogram->min_ns = duration_ns < histogram->min_ns ? duration_ns : histogram->min_ns;
    histogram->max_ns = duration_ns > histogram->max_ns ? duration_ns : histogram->max_ns;
}

// The least duration that `percent` of them do not exceed; 0 if there are none.
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

// A power of two, as people read a histogram: from `from_ns` to just below `to_ns`.
struct histogram_bar {
    uint64_t from_ns, to_ns, count;
};

enum { HISTOGRAM_MAX_BARS = 65 };

// Fills `bars` from the least duration to the greatest, and returns how many there are.
size_t histogram_bars(const struct histogram *histogram, struct histogram_bar *bars);
// Adds a line for each bar.
void histogram_print(const struct histogram *histogram, struct output *output);

void histogram_fini(struct histogram *histogram);
