#include "consumer/thread_buffer.h"

#include "base/clock.h"
#include "consumer/chain.h"

void thread_buffer_reader_fini(struct thread_buffer_reader *thread_buffer)
{
    vec_fini(&thread_buffer->pinned);
    call_filter_fini(&thread_buffer->call_filter);
    tally_reader_fini(&thread_buffer->tallies);
}

static void free_buffer(struct pool_reader *reader, uint32_t start)
{
    uint32_t index = start / reader->geometry.buffer_bytes;
    __atomic_fetch_and(&reader->pool->buffers_used[index / 64], ~(1ULL << index % 64),
                       __ATOMIC_RELEASE);
    // A wake-up costs as much as draining a small sub-buffer, so one serves several.
    if (++reader->unannounced > reader->geometry.spare_buffers / 8) {
        pool_note_room(reader->pool, reader->unannounced);
        reader->unannounced = 0;
    }
}

// A cache line that has only been read here is still in its writer's cache too. A prefetch then
// finds nothing to do on AMD's processors, and each store of the next writer waits for this one's
// copy to go. A store from here takes the line away.
static void take_cache_lines(struct pool_reader *reader, const struct buffer_span *span)
{
    volatile uint8_t *buffers = reader->pool->buffers;
    for (uint32_t at = span->start + CACHE_LINE_BYTES; at < span->end; at += CACHE_LINE_BYTES)
        buffers[at] = 0;
}

static bool is_pinned(const struct pool_reader *reader,
                      const struct thread_buffer_reader *thread_buffer, uint32_t start)
{
    for (int i = 0; i < THREAD_BUFFER_PINS; i++) {
        uint32_t pin = __atomic_load_n(&thread_buffer->thread_buffer->pins[i], __ATOMIC_ACQUIRE);
        if (pin && chain_start_of(reader, pin) == start)
            return true;
    }
    return false;
}

static void free_unpinned(struct pool_reader *reader, struct thread_buffer_reader *thread_buffer)
{
    for (size_t i = thread_buffer->pinned.count; i--;) {
        if (thread_buffer->is_dead ||
            !is_pinned(reader, thread_buffer, thread_buffer->pinned.items[i])) {
            free_buffer(reader, thread_buffer->pinned.items[i]);
            vec_swap_remove(&thread_buffer->pinned, i);
        }
    }
}

static void add_loss(struct thread_buffer_reader *thread_buffer, struct packetizer *packetizer,
                     struct loss loss)
{
    call_filter_expire(&thread_buffer->call_filter, packetizer,
                       UINT64_MAX); // the returns that would decide may be gone
    packetizer_add_loss(packetizer, loss.count - loss.overwritten);
    packetizer_add_overwritten(packetizer, loss.overwritten);
}

static bool add_events(struct thread_buffer_reader *thread_buffer, struct packetizer *packetizer,
                       const uint8_t *oldest, const uint8_t *raw, size_t size, uint64_t *count)
{
    return packetizer->has_call_limits
               ? call_filter_add(&thread_buffer->call_filter, packetizer, oldest, raw, size, count)
               : packetizer_add(packetizer, raw, size, count);
}

static bool marks_exec(const struct pool_reader *reader,
                       const struct thread_buffer_reader *thread_buffer)
{
    return reader->exec_pid && thread_buffer->thread.pid == reader->exec_pid;
}

static void begin_packets(const struct pool_reader *reader,
                          const struct thread_buffer_reader *thread_buffer,
                          struct packetizer *packetizer)
{
    packetizer_begin(packetizer, thread_buffer->thread, thread_buffer->last_ns);
    packetizer->packet.is_after_exec = marks_exec(reader, thread_buffer);
}

static void end_packets(struct pool_reader *reader, struct thread_buffer_reader *thread_buffer,
                        struct packetizer *packetizer)
{
    thread_buffer->last_ns = packetizer_end(packetizer);
    if (marks_exec(reader, thread_buffer) && !packetizer->packet.is_after_exec)
        reader->exec_pid = 0;
}

// Raises `*accounted` to `total`, and reports the difference as lost.
static bool account(struct thread_buffer_reader *thread_buffer, struct packetizer *packetizer,
                    uint64_t *accounted, uint64_t total)
{
    if (total <= *accounted)
        return true;
    struct loss loss = {.count = total - *accounted};
    loss.overwritten = accounted == &thread_buffer->events ? loss.count : 0;
    if (!thread_buffer_is_plausible(total, *accounted))
        return false;
    if (thread_buffer->go)
        goroutine_filter_gather_loss(thread_buffer->go, loss);
    else
        add_loss(thread_buffer, packetizer, loss);
    *accounted = total;
    return true;
}

static bool read_span(struct pool_reader *reader, struct thread_buffer_reader *thread_buffer,
                      struct packetizer *packetizer, const struct buffer_span *span,
                      bool reads_events)
{
    if (!thread_buffer->position || span->header.sequence != thread_buffer->sequence) {
        thread_buffer->position = span->start + sizeof span->header;
        thread_buffer->sequence = span->header.sequence;
        if (!account(thread_buffer, packetizer, &thread_buffer->lost, span->header.lost) ||
            !account(thread_buffer, packetizer, &thread_buffer->events, span->header.preceding))
            return false;
    }
    if (!reads_events)
        return true;
    const uint8_t *buffer = span->copy ? span->copy : reader->pool->buffers + span->start;
    const uint8_t *raw = buffer + (thread_buffer->position - span->start);
    size_t size = span->end - thread_buffer->position;
    thread_buffer->position = span->end;
    return thread_buffer->go
               ? goroutine_filter_gather(&reader->goroutine_filter, thread_buffer->go, packetizer,
                                         buffer, raw, size, &thread_buffer->events)
               : add_events(thread_buffer, packetizer, buffer, raw, size, &thread_buffer->events);
}

bool thread_buffer_has_full(const struct pool_reader *reader,
                            const struct thread_buffer_reader *thread_buffer)
{
    uint32_t cursor =
        (uint32_t)__atomic_load_n(&thread_buffer->thread_buffer->cursor, __ATOMIC_RELAXED);
    return cursor != CURSOR_NONE &&
           (!thread_buffer->position ||
            chain_start_of(reader, cursor) != chain_start_of(reader, thread_buffer->position));
}

size_t thread_buffer_drain(struct pool_reader *reader, struct thread_buffer_reader *thread_buffer,
                           struct packetizer *packetizer, enum sweep sweep)
{
    if (sweep == SWEEP_FULL_BUFFERS && !thread_buffer->pinned.count &&
        !thread_buffer_has_full(reader, thread_buffer))
        return 0;

    // Both before the cursor, so that they hold for the moment after the last event read.
    // A snapshot cannot wait for the returns that would decide about the calls that are open.
    uint64_t now_ns = sweep == SWEEP_LAST || reader->until_ticks ? UINT64_MAX : clock_now_ns();
    uint64_t lost = __atomic_load_n(&thread_buffer->thread_buffer->lost, __ATOMIC_ACQUIRE);
    scoped_buffer_spans spans = {0};
    bool is_sound = chain_find_spans(reader, thread_buffer, false, &spans);
    if (sweep_is_outdated(packetizer, sweep))
        return 0;
    bool is_cut = is_sound && reader->until_ticks && !thread_buffer->is_dead;
    if (is_cut)
        chain_cut_spans(reader, thread_buffer, packetizer, &spans);
    size_t freed = 0;
    begin_packets(reader, thread_buffer, packetizer);
    for (size_t i = spans.count; is_sound && i--;) {
        is_sound = read_span(reader, thread_buffer, packetizer, &spans.items[i],
                             i || sweep != SWEEP_FULL_BUFFERS);
        if (i && reader->geometry.on_full != ON_FULL_OVERWRITE) {
            take_cache_lines(reader, &spans.items[i]);
            vec_push(&thread_buffer->pinned, spans.items[i].start);
            free_unpinned(reader, thread_buffer);
            freed++;
        }
    }
    if (is_sound && sweep != SWEEP_FULL_BUFFERS) {
        if (!thread_buffer->go)
            call_filter_expire(&thread_buffer->call_filter, packetizer, now_ns);
        is_sound = is_cut || account(thread_buffer, packetizer, &thread_buffer->lost, lost);
    }
    free_unpinned(reader, thread_buffer);
    end_packets(reader, thread_buffer, packetizer);
    reader->is_damaged |= !is_sound;
    return freed;
}

void thread_buffer_take_passed(struct pool_reader *reader,
                               struct thread_buffer_reader *thread_buffer,
                               struct packetizer *packetizer)
{
    begin_packets(reader, thread_buffer, packetizer);
    vec_each (run, &thread_buffer->go->passed) {
        const uint8_t *raw = (const uint8_t *)strbuf_text(&run->events);
        reader->is_damaged |=
            !add_events(thread_buffer, packetizer, raw, raw, run->events.length, &(uint64_t){0});
        if (run->loss.count)
            add_loss(thread_buffer, packetizer, run->loss);
    }
    go_runs_fini(&thread_buffer->go->passed);
    bool is_over = thread_buffer->is_dead && goroutine_queue_is_empty(thread_buffer->go);
    call_filter_expire(&thread_buffer->call_filter, packetizer,
                       is_over || reader->until_ticks ? UINT64_MAX
                                                      : reader->goroutine_filter.passed_ns);
    end_packets(reader, thread_buffer, packetizer);
}

void thread_buffer_discard(struct pool_reader *reader, struct thread_buffer_reader *thread_buffer,
                           struct packetizer *packetizer)
{
    scoped_buffer_spans spans = {0};
    uint64_t total = 0;
    if (chain_find_spans(reader, thread_buffer, false, &spans) && spans.count) {
        const struct buffer_span *last = &spans.items[0];
        total = last->header.preceding;
        struct raw_event event;
        for (uint32_t at = last->start + sizeof last->header, size;
             packetizer_peek(packetizer, reader->pool->buffers + at, last->end - at, &event, &size);
             at += size)
            total++;
    }
    if (thread_buffer->go)
        goroutine_filter_remove_queue(&reader->goroutine_filter, take(thread_buffer->go));
    packetizer_begin(packetizer, thread_buffer->thread, thread_buffer->last_ns);
    reader->is_damaged |= !account(thread_buffer, packetizer, &thread_buffer->events, total) ||
                          !account(thread_buffer, packetizer, &thread_buffer->lost,
                                   thread_buffer->thread_buffer->lost);
    packetizer_end(packetizer);
}

void thread_buffer_free_chain(struct pool_reader *reader,
                              struct thread_buffer_reader *thread_buffer)
{
    scoped_buffer_spans spans = {0};
    chain_find_spans(reader, thread_buffer, reader->geometry.on_full == ON_FULL_OVERWRITE, &spans);
    vec_each (span, &spans)
        free_buffer(reader, span->start);
    free_unpinned(reader, thread_buffer);
}
