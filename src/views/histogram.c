#include "views/histogram.h"

#include "views/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { GROWTH = 16 }; // buckets
enum { BAR_WIDTH = 40, SHORTEST_BAR_WIDTH = 10 };

void histogram_cover(struct histogram *histogram, uint32_t bucket)
{
    uint32_t first = bucket / GROWTH * GROWTH, end = first + GROWTH;
    if (!histogram->counts) {
        histogram->first = first;
        histogram->min_ns = UINT64_MAX;
    }
    if (first > histogram->first)
        first = histogram->first;
    if (end < histogram->first + histogram->length)
        end = histogram->first + histogram->length;
    uint64_t *counts = xcalloc(end - first, sizeof *counts);
    if (histogram->counts)
        memcpy(counts + (histogram->first - first), histogram->counts,
               histogram->length * sizeof *counts);
    free(histogram->counts);
    histogram->counts = counts;
    histogram->first = first;
    histogram->length = end - first;
}

static uint32_t shift_of(uint32_t bucket)
{
    return bucket < HISTOGRAM_STEPS ? 0 : (bucket / HISTOGRAM_STEPS - 1) & 63;
}

static uint64_t start_of(uint32_t bucket)
{
    return (uint64_t)(bucket - shift_of(bucket) * HISTOGRAM_STEPS) << shift_of(bucket);
}

static uint64_t middle_of(uint32_t bucket)
{
    return start_of(bucket) + (UINT64_C(1) << shift_of(bucket)) / 2;
}

static void widen(struct histogram *histogram, uint64_t min_ns, uint64_t max_ns)
{
    histogram->min_ns = min_ns < histogram->min_ns ? min_ns : histogram->min_ns;
    histogram->max_ns = max_ns > histogram->max_ns ? max_ns : histogram->max_ns;
}

void histogram_add_tally(struct histogram *histogram, const struct tally *tally)
{
    vec_each (each, &tally->durations) {
        if (each->bucket - histogram->first >= histogram->length)
            histogram_cover(histogram, each->bucket);
        histogram->counts[each->bucket - histogram->first] += each->count;
        histogram->count += each->count;
        widen(histogram, start_of(each->bucket + 1) - 1, start_of(each->bucket));
    }
    if (histogram->count)
        widen(histogram, tally->min_ns, tally->max_ns);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t rank = (uint64_t)(((unsigned __int128)histogram->count * percent + 99) / 100);
    if (rank >= histogram->count)
        return histogram->max_ns;
    uint32_t at = 0;
    for (uint64_t seen = histogram->counts[0]; seen < rank;)
        seen += histogram->counts[++at];
    uint64_t middle_ns = middle_of(histogram->first + at);
    if (middle_ns < histogram->min_ns)
        return histogram->min_ns;
    return middle_ns < histogram->max_ns ? middle_ns : histogram->max_ns;
}

void histogram_bars_of_durations(const struct histogram *histogram, struct histogram_bars *bars)
{
    uint64_t counts[VALUE_BUCKETS] = {0};
    for (uint32_t i = 0; i < histogram->length; i++)
        if (histogram->counts[i])
            counts[histogram_value_bucket(middle_of(histogram->first + i), false)] +=
                histogram->counts[i];
    histogram_bars_of_values(counts, bars);
    bars->are_durations = true;
}

// The least value of a bucket.
static __int128 value_from(uint32_t bucket)
{
    if (bucket > VALUE_BUCKET_OF_ZERO)
        return (__int128)1 << (bucket - VALUE_BUCKET_OF_ZERO - 1);
    return 1 - ((__int128)1 << (VALUE_BUCKET_OF_ZERO - bucket));
}

void histogram_bars_of_values(const uint64_t *counts, struct histogram_bars *bars)
{
    uint32_t first = 0, end = counts ? VALUE_BUCKETS : 0;
    while (first < end && !counts[first])
        first++;
    while (first < end && !counts[end - 1])
        end--;
    bars->count = end - first;
    bars->are_durations = false;
    for (uint32_t i = first; i < end; i++)
        bars->items[i - first] =
            (struct histogram_bar){value_from(i), value_from(i + 1), counts[i]};
}

// The greatest bar keeps its upper end, as that is the one that people look for.
void histogram_bars_fit(struct histogram_bars *bars, size_t most)
{
    size_t step = (bars->count + most - 1) / most, kept = 0;
    for (size_t i = 0; i < bars->count; i++) {
        struct histogram_bar bar = bars->items[i];
        if (!i || (bars->count - i) % step == 0) {
            bars->items[kept++] = bar;
        } else {
            bars->items[kept - 1].to = bar.to;
            bars->items[kept - 1].count += bar.count;
        }
    }
    bars->count = kept;
}

static struct short_text describe_bound(const struct histogram_bars *bars, __int128 bound)
{
    return bars->are_durations ? text_duration_in_column((uint64_t)bound) : text_sum(bound);
}

void histogram_bars_print(const struct histogram_bars *bars, struct output *output)
{
    enum { FROM_WIDTH = 11, TO_WIDTH = 8 };
    uint64_t most = 1;
    int width = TO_WIDTH;
    for (const struct histogram_bar *bar = bars->items; bar < bars->items + bars->count; bar++) {
        most = bar->count > most ? bar->count : most;
        int length = (int)strlen(describe_bound(bars, bar->from < 0 ? bar->from : bar->to).bytes);
        width = length > width ? length : width;
    }
    struct strbuf *out = &output->text;
    int longest = BAR_WIDTH - 2 * (width - TO_WIDTH);
    for (const struct histogram_bar *bar = bars->items; bar < bars->items + bars->count; bar++) {
        strbuf_format(out, "%*s .. %*s %11s |", width + FROM_WIDTH - TO_WIDTH,
                      describe_bound(bars, bar->from).bytes, width,
                      describe_bound(bars, bar->to).bytes, text_count(bar->count).bytes);
        size_t length =
            (bar->count * (size_t)(longest > SHORTEST_BAR_WIDTH ? longest : SHORTEST_BAR_WIDTH) +
             most - 1) /
            most;
        output_color(output, out, COLOR_TEXT);
        memset(strbuf_extend(out, length), '#', length);
        output_color(output, out, COLOR_NONE);
        strbuf_add_char(out, '\n');
    }
}

void histogram_bars_add_json(const struct histogram_bars *bars, struct strbuf *out)
{
    const char *unit = bars->are_durations ? "_ns" : "";
    strbuf_add_char(out, '[');
    for (const struct histogram_bar *bar = bars->items; bar < bars->items + bars->count; bar++) {
        strbuf_format(out, "%s{\"from%s\": ", bar == bars->items ? "" : ", ", unit);
        text_add_integer(out, (unsigned __int128)bar->from, true);
        strbuf_format(out, ", \"to%s\": ", unit);
        text_add_integer(out, (unsigned __int128)bar->to, true);
        strbuf_format(out, ", \"count\": %" PRIu64 "}", bar->count);
    }
    strbuf_add_char(out, ']');
}

void histogram_fini(struct histogram *histogram)
{
    free(histogram->counts);
    *histogram = (struct histogram){0};
}
