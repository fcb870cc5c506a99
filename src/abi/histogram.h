// The buckets of histograms, which are the same inside a process and in a report.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Durations have 64 buckets for each power of two, so a bucket's middle is within 0.8% of all that
// it holds. Those below 128 ns have one each.
enum { HISTOGRAM_STEP_BITS = 6, HISTOGRAM_STEPS = 1 << HISTOGRAM_STEP_BITS };

// How many low bits of the duration its bucket ignores.
static inline uint32_t histogram_shift(uint64_t duration_ns)
{
    return (uint32_t)(63 - HISTOGRAM_STEP_BITS - __builtin_clzll(duration_ns | HISTOGRAM_STEPS));
}

static inline uint32_t histogram_bucket(uint64_t duration_ns)
{
    uint32_t shift = histogram_shift(duration_ns);
    return (shift << HISTOGRAM_STEP_BITS) + (uint32_t)(duration_ns >> shift);
}

// The values of a field have a bucket for 0, and one for each power of two on either side.
enum { VALUE_BUCKET_OF_ZERO = 64, VALUE_BUCKETS = 129 };

static inline uint32_t histogram_value_bucket(uint64_t magnitude, bool is_negative)
{
    uint32_t bits = magnitude ? 64 - (uint32_t)__builtin_clzll(magnitude) : 0;
    return is_negative ? VALUE_BUCKET_OF_ZERO - bits : VALUE_BUCKET_OF_ZERO + bits;
}
