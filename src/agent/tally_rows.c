#include "agent/tally_rows.h"

// Returns its offset, or 0.
static uint32_t take_chunk(const struct agent *agent, const struct thread_buffer *thread_buffer,
                           bool is_for_key)
{
    struct tally_area *area = (struct tally_area *)agent->tally_area;
    uint32_t count = (uint32_t)agent->settings.tally_bytes / TALLY_CHUNK_BYTES;
    uint32_t limit = is_for_key ? count - count / 4 : count;
    uint16_t owner = (uint16_t)(thread_buffer - runtime_pool(agent)->thread_buffers + 1);
    uint32_t first = load_relaxed(&area->first_free), index = first ? first : 1;
    // The swap pairs with the release in the tracer's tallies_free().
    while (index < limit &&
           (load_relaxed(&area->owners[index]) || !swap_atomic(&area->owners[index], 0, owner)))
        index++;
    if (index != first)
        swap_atomic(&area->first_free, first, index);
    return index < limit ? index * TALLY_CHUNK_BYTES : 0;
}

// Returns the offset of that many zeroed bytes, or 0.
static SELDOM uint32_t allocate(const struct agent *agent, struct thread_buffer *thread_buffer,
                                uint32_t size, bool is_for_key)
{
    size = (size + CACHE_LINE_BYTES - 1) & ~(CACHE_LINE_BYTES - 1U);
    for (;;) {
        uint64_t cursor = load_relaxed(&thread_buffer->tally_cursor);
        bool fits =
            cursor % TALLY_CHUNK_BYTES && cursor % TALLY_CHUNK_BYTES + size <= TALLY_CHUNK_BYTES;
        uint32_t start = fits ? (uint32_t)cursor : take_chunk(agent, thread_buffer, is_for_key);
        if (!start || cpu_swap_local(&thread_buffer->tally_cursor, cursor, start + size))
            return start;
    }
}

// Says whether `*place` now has the place, in words, of that many bytes.
static bool provide_words(const struct agent *agent, struct thread_buffer *thread_buffer,
                          uint32_t *place, uint32_t size, bool is_for_key)
{
    if (!load_relaxed(place))
        swap_atomic(place, 0, allocate(agent, thread_buffer, size, is_for_key) / 4);
    return load_relaxed(place);
}

SELDOM struct tally_row *tally_rows_add(const struct agent *agent,
                                        struct thread_buffer *thread_buffer, uint32_t number)
{
    bool is_for_key = number >= TALLY_FIRST_KEY;
    if (!provide_words(agent, thread_buffer, &thread_buffer->tally_root, sizeof(struct tally_root),
                       is_for_key))
        return NULL;
    struct tally_root *root = tally_rows_at(agent, thread_buffer->tally_root * 4ULL);
    uint32_t *page = root->first_page;
    if (number >= TALLY_PAGE_ROWS) {
        uint32_t *place = &root->pages[(number >> TALLY_PAGE_BITS) % TALLY_PAGES];
        if (!provide_words(agent, thread_buffer, place, sizeof root->first_page, is_for_key))
            return NULL;
        page = tally_rows_at(agent, *place * 4ULL);
    }
    uint32_t offset = allocate(agent, thread_buffer, sizeof(struct tally_row), is_for_key);
    if (!offset)
        return NULL;
    struct tally_row *row = tally_rows_counts_at(agent, offset);
    row->number = number;
    row->min_ns = UINT64_MAX;
    // The swap pairs with the acquire in the tracer's find_new_rows().
    for (uint32_t newest;;) {
        row->previous = newest = load_relaxed(&thread_buffer->newest_row);
        if (swap_atomic(&thread_buffer->newest_row, newest, offset))
            break;
    }
    // If a signal handler has made the same row meanwhile, this one serves only this call.
    swap_atomic(&page[number % TALLY_PAGE_ROWS], 0, offset);
    return row;
}

// Counts from `first` on exist, up to `end`. NULL if there is no room.
static uint64_t *find_counts(const struct agent *agent, struct thread_buffer *thread_buffer,
                             uint32_t *place, uint32_t first, uint32_t end)
{
    enum { COUNT_BYTES = sizeof(uint64_t) };
    if (!load_relaxed(place)) {
        uint32_t offset = allocate(agent, thread_buffer, (end - first) * COUNT_BYTES, false);
        if (!offset)
            return NULL;
        swap_atomic(place, 0, offset - first * COUNT_BYTES);
    }
    return tally_rows_counts_at(agent, load_relaxed(place));
}

bool tally_rows_add_duration(const struct agent *agent, struct thread_buffer *thread_buffer,
                             struct tally_row *row, uint64_t duration_ns)
{
    uint64_t capped_ns =
        runtime_min(duration_ns, (1ULL << (TALLY_SHIFTS + HISTOGRAM_STEP_BITS)) - 1);
    uint32_t shift = histogram_shift(capped_ns);
    uint64_t *counts = find_counts(agent, thread_buffer, &row->durations[shift],
                                   shift ? HISTOGRAM_STEPS : 0, 2 * HISTOGRAM_STEPS);
    if (!counts)
        return false;
    for (uint64_t ns; duration_ns > (ns = load_relaxed(&row->max_ns));)
        swap_atomic(&row->max_ns, ns, duration_ns);
    for (uint64_t ns; duration_ns < (ns = load_relaxed(&row->min_ns));)
        swap_atomic(&row->min_ns, ns, duration_ns);
    cpu_add_local(&counts[capped_ns >> shift], 1);
    return true;
}

bool tally_rows_add_measures(const struct agent *agent, struct thread_buffer *thread_buffer,
                             struct tally_row *row, const struct tally_reading *reading)
{
    const uint8_t *signs = reading->signs;
    if (signs[MEASURE_SUM] == SIGN_UNREADABLE || signs[MEASURE_HISTOGRAM] == SIGN_UNREADABLE)
        cpu_add_local(&row->counts.unmeasured, 1);
    if (signs[MEASURE_SUM] >= SIGN_PLUS) {
        uint64_t sign = signs[MEASURE_SUM] == SIGN_PLUS ? 1 : UINT64_MAX;
        cpu_add_local(&row->counts.sum_low, (uint32_t)reading->magnitudes[MEASURE_SUM] * sign);
        cpu_add_local(&row->counts.sum_high, (reading->magnitudes[MEASURE_SUM] >> 32) * sign);
    }
    if (signs[MEASURE_HISTOGRAM] < SIGN_PLUS)
        return true;
    uint64_t *counts = find_counts(agent, thread_buffer, &row->values, 0, VALUE_BUCKETS);
    if (counts)
        cpu_add_local(&counts[histogram_value_bucket(reading->magnitudes[MEASURE_HISTOGRAM],
                                                     signs[MEASURE_HISTOGRAM] == SIGN_MINUS)],
                      1);
    return counts;
}
