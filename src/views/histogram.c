#include "views/histogram.h"

#include "views/text.h"

#include <stdlib.h>
#include <string.h>

enum { GROWTH = 16 }; // buckets
enum { BAR_WIDTH = 40 };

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

static uint64_t middle_of(uint32_t bucket)
{
    uint32_t shift = bucket < HISTOGRAM_STEPS ? 0 : bucket / HISTOGRAM_STEPS - 1;
    uint64_t start = bucket - shift * HISTOGRAM_STEPS;
    return (start << shift) + (UINT64_C(1) << shift) / 2;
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

static unsigned bit_length(uint64_t number)
{
    return number ? 64 - (unsigned)__builtin_clzll(number) : 0;
}

size_t histogram_bars(const struct histogram *histogram, struct histogram_bar *bars)
{
    if (!histogram->count)
        return 0;
    unsigned first = bit_length(histogram->min_ns), last = bit_length(histogram->max_ns);
    uint64_t to_ns = UINT64_C(1) << first % 64; // durations stay below 2^63
    for (unsigned bits = first; bits <= last; bits++, to_ns *= 2)
        bars[bits - first] = (struct histogram_bar){to_ns / 2, to_ns, 0};
    for (uint32_t i = 0; i < histogram->length; i++)
        if (histogram->counts[i])
            bars[bit_length(middle_of(histogram->first + i)) - first].count += histogram->counts[i];
    return last - first + 1;
}

void histogram_print(const struct histogram *histogram, struct output *output)
{
    struct histogram_bar bars[HISTOGRAM_MAX_BARS] = {0};
    size_t count = histogram_bars(histogram, bars);
    uint64_t most = 1;
    for (size_t i = 0; i < count; i++)
        most = bars[i].count > most ? bars[i].count : most;
    struct strbuf *out = &output->text;
    for (size_t i = 0; i < count; i++) {
        strbuf_format(out, "%11s .. %8s %11s |", text_duration(bars[i].from_ns).bytes,
                      text_duration(bars[i].to_ns).bytes, text_count(bars[i].count).bytes);
        size_t width = (bars[i].count * BAR_WIDTH + most - 1) / most;
        output_color(output, out, COLOR_TEXT);
        memset(strbuf_extend(out, width), '#', width);
        output_color(output, out, COLOR_NONE);
        strbuf_add_char(out, '\n');
    }
}

void histogram_fini(struct histogram *histogram)
{
    free(histogram->counts);
    *histogram = (struct histogram){0};
}
