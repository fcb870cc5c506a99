#include "views/measures.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static uint64_t *find_count(struct measures *measures, uint32_t bucket)
{
    if (!measures->value_counts)
        measures->value_counts = xcalloc(VALUE_BUCKETS, sizeof *measures->value_counts);
    return &measures->value_counts[bucket];
}

// What lies beyond 64 bits goes into the outermost buckets.
static void count_value(struct measures *measures, long double value)
{
    long double magnitude = fabsl(floorl(value));
    uint64_t bits = magnitude < (long double)UINT64_MAX ? (uint64_t)magnitude : UINT64_MAX;
    ++*find_count(measures, histogram_value_bucket(bits, value < 0));
}

bool measures_add(struct measures *measures, enum measure_use use, struct stored_value value)
{
    while (stored_is_present(&value) &&
           (value.layout->kind == LAYOUT_POINTER || value.layout->kind == LAYOUT_OPTIONAL ||
            value.layout->kind == LAYOUT_VARIANT))
        value = stored_open(stored_part(&value, 0), &value.bytes);
    if (!stored_is_present(&value) || value.layout->kind > LAYOUT_EXTENDED)
        return false;
    bool is_real = value.layout->kind >= LAYOUT_FLOAT;
    unsigned __int128 integer = is_real ? 0 : stored_integer(&value);
    long double number = is_real                   ? stored_float(&value)
                         : value.layout->is_signed ? (long double)(__int128)integer
                                                   : (long double)integer;
    if (!isfinite(number))
        return false;
    __int128 sum;
    if (use == MEASURE_HISTOGRAM) {
        count_value(measures, number);
    } else if (is_real || (number > 0 && (__int128)integer < 0) ||
               __builtin_add_overflow(measures->integer_sum, (__int128)integer, &sum)) {
        measures->real_sum += number;
        measures->has_reals = true;
    } else {
        measures->integer_sum = sum;
    }
    return true;
}

void measures_add_tally(struct measures *measures, const struct tally *tally,
                        const struct measure *sum)
{
    measures->has_sum |= sum != NULL;
    measures->is_guessed |= sum && sum->is_guessed;
    measures->integer_sum += tally_sum(tally);
    measures->unmeasured += tally->counts.unmeasured;
    vec_each (each, &tally->values)
        *find_count(measures, each->bucket) += each->count;
}

void measures_fini(struct measures *measures)
{
    free(measures->value_counts);
}

struct short_text measures_describe_sum(const struct measures *measures)
{
    struct short_text text = {"-"};
    if (measures->has_reals)
        snprintf(text.bytes, sizeof text.bytes, "%.9Lg", measures_sum(measures));
    else if (measures->has_sum)
        text = text_sum(measures->integer_sum);
    size_t length = strlen(text.bytes);
    if (measures->is_guessed && length + 1 < sizeof text.bytes)
        memcpy(text.bytes + length, "?", sizeof "?");
    return text;
}

void measures_add_sum(const struct measures *measures, struct strbuf *out)
{
    if (!measures->has_sum || !isfinite((double)measures_sum(measures)))
        strbuf_add(out, "null");
    else if (measures->has_reals)
        text_add_float(out, (double)measures_sum(measures), sizeof(double));
    else
        text_add_integer(out, (unsigned __int128)measures->integer_sum, true);
}
