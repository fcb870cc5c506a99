#include "consumer/chain.h"

#include <string.h>

void buffer_spans_fini(struct buffer_spans *spans)
{
    vec_each (span, spans)
        free(span->copy);
    vec_fini(spans);
}

static struct buffer_header read_header(const struct pool_reader *reader, uint32_t start)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return *(const volatile struct buffer_header *)(reader->pool->buffers + start);
}

static uint32_t read_cursor(const struct thread_buffer_reader *thread_buffer)
{
    // Pairs with the agent's buffer_commit().
    return (uint32_t)__atomic_load_n(&thread_buffer->thread_buffer->cursor, __ATOMIC_ACQUIRE);
}

static bool open_span(const struct pool_reader *reader, uint32_t end, struct buffer_span *span)
{
    *span = (struct buffer_span){.start = chain_start_of(reader, end), .end = end};
    if (end / reader->geometry.buffer_bytes >= reader->geometry.buffer_count ||
        end - span->start < sizeof span->header)
        return false;
    span->header = read_header(reader, span->start);
    return true;
}

static bool was_read_up_to(const struct thread_buffer_reader *thread_buffer,
                           const struct buffer_span *span)
{
    return thread_buffer->position && span->header.sequence == thread_buffer->sequence;
}

static bool has_position(const struct thread_buffer_reader *thread_buffer,
                         const struct buffer_span *span)
{
    return thread_buffer->position >= span->start && thread_buffer->position <= span->end;
}

// Whether a flight recorder's sub-buffer has stayed in its chain since the span was opened.
static bool is_unchanged(const struct pool_reader *reader, const struct buffer_span *span)
{
    struct buffer_header now = read_header(reader, span->start);
    return now.owner && now.owner == span->header.owner && now.sequence == span->header.sequence &&
           now.lost == span->header.lost && now.preceding == span->header.preceding;
}

static bool copy_span(const struct pool_reader *reader, struct buffer_span *span)
{
    size_t size = span->end - span->start;
    span->copy = memcpy(xrealloc(NULL, size, 1), reader->pool->buffers + span->start, size);
    if (!is_unchanged(reader, span))
        free(take(span->copy));
    return span->copy;
}

// The cursor counts only if its sub-buffer is the same before and after it is read.
static bool open_newest_span(const struct pool_reader *reader,
                             const struct thread_buffer_reader *thread_buffer,
                             struct buffer_span *span)
{
    enum { MOST_TRIES = 1000 };
    for (int i = 0; i < MOST_TRIES && open_span(reader, read_cursor(thread_buffer), span); i++) {
        span->end = read_cursor(thread_buffer);
        if (chain_start_of(reader, span->end) == span->start &&
            span->end - span->start >= sizeof span->header && is_unchanged(reader, span))
            return true;
    }
    return false;
}

// A flight recorder's chain has gaps, and its thread may cut the walk off anywhere among the
// sub-buffers of the newest epoch. The walk then goes on with those of earlier epochs, which may be
// held for a snapshot.
static bool find_flight_spans(const struct pool_reader *reader,
                              const struct thread_buffer_reader *thread_buffer, bool is_whole,
                              struct buffer_spans *spans)
{
    struct buffer_span span;
    if (read_cursor(thread_buffer) == CURSOR_NONE)
        return true;
    if (!open_newest_span(reader, thread_buffer, &span))
        return false;
    const struct buffer_header newest = span.header;
    uint32_t earlier_end = newest.earlier_end;
    for (uint32_t successor = newest.sequence + 1;;) {
        uint32_t next = CURSOR_NONE;
        if (span.header.owner == newest.owner &&
            counter_is_before(span.header.sequence, successor)) {
            if (!is_whole && thread_buffer->position &&
                counter_is_before(span.header.sequence, thread_buffer->sequence))
                return true;
            if (thread_buffer->is_dead || copy_span(reader, &span)) {
                vec_push(spans, span);
                if (!is_whole && was_read_up_to(thread_buffer, &span))
                    return has_position(thread_buffer, &span);
                successor = span.header.sequence;
                next = span.header.previous_end;
                earlier_end = span.header.epoch == newest.epoch ? earlier_end : CURSOR_NONE;
            }
        }
        bool jumps = next == CURSOR_NONE;
        if (jumps && (next = earlier_end) == CURSOR_NONE)
            return true;
        if (!open_span(reader, next, &span) || spans->count >= reader->geometry.buffer_count)
            return false;
        earlier_end = jumps ? CURSOR_NONE : earlier_end;
        if (jumps && span.header.epoch == newest.epoch)
            return true; // that one has been reused
    }
}

bool chain_find_spans(const struct pool_reader *reader,
                      const struct thread_buffer_reader *thread_buffer, bool is_whole,
                      struct buffer_spans *spans)
{
    if (reader->geometry.on_full == ON_FULL_OVERWRITE)
        return find_flight_spans(reader, thread_buffer, is_whole, spans);
    for (uint32_t end = read_cursor(thread_buffer); end != CURSOR_NONE;) {
        struct buffer_span span;
        if (!open_span(reader, end, &span) || spans->count >= reader->geometry.buffer_count ||
            (spans->count && span.header.sequence + 1 != vec_last(spans)->header.sequence))
            return false;
        vec_push(spans, span);
        if (!is_whole && was_read_up_to(thread_buffer, &span))
            return has_position(thread_buffer, &span);
        end = span.header.previous_end;
    }
    return is_whole || !thread_buffer->position;
}

void chain_cut_spans(const struct pool_reader *reader,
                     const struct thread_buffer_reader *thread_buffer,
                     const struct packetizer *packetizer, struct buffer_spans *spans)
{
    for (size_t i = spans->count; i--;) {
        struct buffer_span *span = &spans->items[i];
        const uint8_t *buffer = span->copy ?: reader->pool->buffers + span->start;
        uint32_t first = was_read_up_to(thread_buffer, span) ? thread_buffer->position
                                                             : span->start + sizeof span->header;
        struct raw_event event;
        for (uint32_t at = first, size; packetizer_peek(packetizer, buffer + (at - span->start),
                                                        span->end - at, &event, &size);
             at += size) {
            if (event.ticks <= reader->until_ticks)
                continue;
            span->end = at;
            size_t later = i + (at == first);
            for (size_t k = 0; k < later; k++)
                free(spans->items[k].copy);
            spans->count -= later;
            memmove(spans->items, spans->items + later, spans->count * sizeof *span);
            return;
        }
    }
}
