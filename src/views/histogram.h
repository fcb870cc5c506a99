// Counts durations, or the values of a field, in the buckets of abi/histogram.h.
#pragma once

#include "event/tally.h"
#include "views/output.h"

// Only the span between the least duration and the greatest takes memory. Zeroed, it is empty.
struct histogram {
    uint64_t *counts;
    uint32_t first, length; // the buckets that `counts` covers
    uint64_t count, min_ns, max_ns;
};

void histogram_cover(struct histogram *histogram, uint32_t bucket);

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

void histogram_add_tally(struct histogram *histogram, const struct tally *tally);

// The least duration that `percent` of them do not exceed; 0 if there are none.
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

void histogram_fini(struct histogram *histogram);

// A histogram as people read it, by powers of two. A bar goes from `from` to just below `to`.
struct histogram_bars {
    struct histogram_bar {
        __int128 from, to;
        uint64_t count;
    } items[VALUE_BUCKETS];
    size_t count;
    bool are_durations;
};

// These two give the bars from the least to the greatest. `counts` has VALUE_BUCKETS, or is NULL.
void histogram_bars_of_durations(const struct histogram *histogram, struct histogram_bars *bars);
void histogram_bars_of_values(const uint64_t *counts, struct histogram_bars *bars);

// Joins neighbours until there are at most `most`, which is not 0.
void histogram_bars_fit(struct histogram_bars *bars, size_t most);
// Adds a line for each bar, of less than 80 columns if the numbers allow.
void histogram_bars_print(const struct histogram_bars *bars, struct output *output);
void histogram_bars_add_json(const struct histogram_bars *bars, struct strbuf *out);
