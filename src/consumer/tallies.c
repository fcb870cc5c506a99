#include "consumer/tallies.h"

#include "base/strbuf.h"
#include "event/stored.h"
#include "event/tally.h"

#include <string.h>

enum { COUNTER_COUNT = sizeof(struct tally_counts) / sizeof(uint64_t), PLAUSIBLE_BITS = 44 };
enum { VALUES_BLOCK = TALLY_SHIFTS }; // after the durations'

// A part of a histogram, as it was last read.
struct seen_block {
    uint32_t number;
    uint64_t *counts;
};

struct seen_row {
    uint32_t offset, number;
    struct tally_counts counts;
    vec(struct seen_block) blocks;
};

struct tally_pass {
    const struct tally_source *source;
    struct packetizer *packetizer;
    struct tally_area *area;
    uint8_t *chunks;
    struct tally tally;
    struct strbuf keys[2]; // copies of the entry's payload and the return's
};

static struct tally_area *find_area(const struct tally_source *source)
{
    const struct pool_geometry *geometry = source->geometry;
    return (void *)(source->pool->buffers +
                    (size_t)geometry->buffer_bytes * geometry->buffer_count);
}

#define load(place) __atomic_load_n(place, __ATOMIC_RELAXED)

static bool is_in_chunks(const struct tally_pass *pass, uint32_t offset)
{
    return offset < pass->source->geometry->tally_bytes && offset % CACHE_LINE_BYTES == 0;
}

static bool find_new_rows(struct tally_reader *reader, const struct tally_pass *pass)
{
    const struct tally_source *source = pass->source;
    // Pairs with the swap in the agent's tally_rows_add().
    uint32_t newest =
        __atomic_load_n(&source->pool->thread_buffers[source->index].newest_row, __ATOMIC_ACQUIRE);
    size_t first = reader->rows.count;
    for (uint32_t offset = newest; offset != reader->newest_row;) {
        if (!offset || !is_in_chunks(pass, offset) ||
            reader->rows.count > source->geometry->tally_bytes / sizeof(struct tally_row))
            return false;
        const struct tally_row *row = (const void *)(pass->chunks + offset);
        vec_push(&reader->rows, (struct seen_row){.offset = offset, .number = load(&row->number)});
        offset = load(&row->previous);
    }
    reader->newest_row = newest;
    // The oldest come first, since a view with no room for all keys keeps the first that it meets.
    for (size_t low = first, high = reader->rows.count; low + 1 < high; low++, high--) {
        struct seen_row newer = reader->rows.items[low];
        reader->rows.items[low] = reader->rows.items[high - 1];
        reader->rows.items[high - 1] = newer;
    }
    return true;
}

static uint64_t *find_block(struct seen_row *seen, uint32_t number, size_t count)
{
    vec_each (block, &seen->blocks)
        if (block->number == number)
            return block->counts;
    vec_push(&seen->blocks, (struct seen_block){number, xcalloc(count, sizeof(uint64_t))});
    return vec_last(&seen->blocks)->counts;
}

static bool read_block(struct tally_pass *pass, struct seen_row *seen, uint32_t number,
                       uint32_t offset)
{
    if (!offset || !is_in_chunks(pass, offset))
        return !offset;
    bool has_values = number == VALUES_BLOCK;
    uint32_t first = number && !has_values ? HISTOGRAM_STEPS : 0;
    uint32_t end = has_values ? VALUE_BUCKETS : 2 * HISTOGRAM_STEPS;
    const uint64_t *counts = (const void *)(pass->chunks + offset);
    uint64_t *before = find_block(seen, number, end - first);
    for (uint32_t i = first; i < end; i++) {
        uint64_t gain = load(&counts[i]) - before[i - first];
        if (gain >> PLAUSIBLE_BITS)
            return false;
        before[i - first] += gain;
        if (gain && has_values)
            vec_push(&pass->tally.values, (struct bucket_count){i, gain});
        else if (gain)
            vec_push(&pass->tally.durations,
                     (struct bucket_count){number * HISTOGRAM_STEPS + i, gain});
    }
    return true;
}

static bool read_counts(struct tally_pass *pass, struct seen_row *seen, struct tally_row *row)
{
    struct tally *tally = &pass->tally;
    const uint64_t *now = (const uint64_t *)&row->counts;
    uint64_t *before = (uint64_t *)&seen->counts, *gains = (uint64_t *)&tally->counts;
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        gains[i] = __atomic_load_n(&now[i], __ATOMIC_ACQUIRE) - before[i];
        before[i] += gains[i];
    }
    tally->durations.count = tally->values.count = 0;
    for (uint32_t shift = 0; shift < TALLY_SHIFTS; shift++)
        if (!read_block(pass, seen, shift, load(&row->durations[shift])))
            return false;
    tally->min_ns = __atomic_exchange_n(&row->min_ns, UINT64_MAX, __ATOMIC_RELAXED);
    tally->max_ns = __atomic_exchange_n(&row->max_ns, 0, __ATOMIC_RELAXED);
    return read_block(pass, seen, VALUES_BLOCK, load(&row->values)) &&
           !((tally->counts.calls | tally->counts.returns) >> PLAUSIBLE_BITS) &&
           !(tally->max_ns >> 63);
}

// Copies the key of row `*number`, which then becomes its parent. `*payload` is left NULL unless
// the key is of that end of the call, and is available.
static bool read_key(struct tally_pass *pass, bool is_at_return, uint32_t *number,
                     const uint8_t **payload)
{
    uint32_t index = *number - TALLY_FIRST_KEY;
    if (index >= TALLY_MAX_KEYS)
        return *number < TALLY_FIRST_KEY;
    uint32_t room = tally_key_room(pass->source->geometry->tally_bytes);
    uint32_t offset = load(&pass->area->key_offsets[index]);
    struct tally_key head;
    if (offset > room - sizeof head)
        return false;
    memcpy(&head, pass->area->keys + offset, sizeof head);
    if (head.size > room - sizeof head - offset)
        return false;
    if (head.is_at_return != is_at_return)
        return true;
    struct strbuf *copy = &pass->keys[is_at_return];
    strbuf_truncate(copy, 0);
    strbuf_add_bytes(copy, pass->area->keys + offset + sizeof head, head.size);
    *payload = head.is_unavailable ? NULL : (const uint8_t *)strbuf_text(copy);
    *number = head.parent;
    return true;
}

static bool check_key(struct tally_pass *pass, const struct raw_class *class,
                      const uint8_t *payload, size_t size)
{
    if (payload_skip(class->class, payload, payload + size) != payload + size)
        return false;
    packetizer_name_values(pass->packetizer, pass->source->thread.pid, class, payload, size);
    return true;
}

// Fills in which calls the row is of.
static bool identify(struct tally_pass *pass, uint32_t number)
{
    struct tally *tally = &pass->tally;
    tally->kind = number >= TALLY_FIRST_KEY ? TALLY_OF_KEY
                  : number % 2              ? TALLY_OF_OTHER_KEYS
                                            : TALLY_OF_CLASS;
    tally->entry_key = tally->return_key = NULL;
    if (!read_key(pass, true, &number, &tally->return_key) ||
        !read_key(pass, false, &number, &tally->entry_key))
        return false;
    struct packetizer *packetizer = pass->packetizer;
    packetizer_update(packetizer);
    if (number >= TALLY_FIRST_KEY || number / 2 >= packetizer->classes.count)
        return false;
    const struct raw_class *class = &packetizer->classes.items[number / 2];
    if (class->class->kind != EVENT_ENTRY && class->class->kind != EVENT_PROBE)
        return false;
    tally->id = packetizer_declare(packetizer, number / 2);
    if (tally->kind != TALLY_OF_KEY)
        return true;
    return (tally->entry_key ? check_key(pass, class, tally->entry_key, pass->keys[0].length)
                             : !class->class->field_count) &&
           (!tally->return_key ||
            (class->has_return &&
             check_key(pass, class + 1, tally->return_key, pass->keys[1].length)));
}

static bool has_changed(const struct seen_row *seen, const struct tally_row *row)
{
    return load(&row->counts.calls) != seen->counts.calls ||
           load(&row->counts.returns) != seen->counts.returns ||
           load(&row->counts.unwound) != seen->counts.unwound;
}

static bool is_empty(const struct tally *tally)
{
    return !tally->durations.count && !tally->values.count && !tally->max_ns &&
           memcmp(&tally->counts, &(struct tally_counts){0}, sizeof tally->counts) == 0;
}

static bool read_row(struct tally_pass *pass, struct seen_row *seen, bool is_last)
{
    struct tally_row *row = (void *)(pass->chunks + seen->offset);
    if (!is_last && !has_changed(seen, row))
        return true;
    if (!read_counts(pass, seen, row))
        return false;
    if (is_empty(&pass->tally))
        return true;
    if (!identify(pass, seen->number))
        return false;
    packetizer_add_tally(pass->packetizer, &pass->tally, seen->number / 2);
    return true;
}

bool tallies_read(struct tally_reader *reader, const struct tally_source *source,
                  struct packetizer *packetizer, bool is_last)
{
    struct tally_pass pass = {source, packetizer, find_area(source),
                              .tally.thread = source->thread};
    pass.chunks = tally_chunks(pass.area, source->geometry->tally_bytes);
    bool is_sound = find_new_rows(reader, &pass);
    for (size_t i = 0; is_sound && i < reader->rows.count; i++)
        is_sound = read_row(&pass, &reader->rows.items[i], is_last);
    vec_fini(&pass.tally.durations);
    vec_fini(&pass.tally.values);
    strbuf_fini(&pass.keys[0]);
    strbuf_fini(&pass.keys[1]);
    return is_sound;
}

void tallies_free(const struct tally_source *source)
{
    if (!load(&source->pool->thread_buffers[source->index].tally_cursor))
        return;
    struct tally_area *area = find_area(source);
    uint8_t *chunks = tally_chunks(area, source->geometry->tally_bytes);
    for (size_t index = 1; index < source->geometry->tally_bytes / TALLY_CHUNK_BYTES; index++) {
        if (load(&area->owners[index]) != source->index + 1)
            continue;
        memset(chunks + index * TALLY_CHUNK_BYTES, 0, TALLY_CHUNK_BYTES);
        __atomic_store_n(&area->owners[index], 0, __ATOMIC_RELEASE); // see the agent's take_chunk()
    }
    __atomic_store_n(&area->first_free, 0, __ATOMIC_RELAXED);
}

void tally_reader_fini(struct tally_reader *reader)
{
    vec_each (row, &reader->rows) {
        vec_each (block, &row->blocks)
            free(block->counts);
        vec_fini(&row->blocks);
    }
    vec_fini(&reader->rows);
}
