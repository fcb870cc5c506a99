#include "consumer/thread_buffer.h"

#include "base/clock.h"

#include <string.h>

// The events in one buffer.
struct span {
    struct buffer_header header;
    uint32_t start, end; // of the buffer, and of its events
    uint8_t *copy;       // from the buffer's start, if the thread may be overwriting it
};

struct spans {
    VEC_OF(struct span); // newest first
};

static void spans_fini(struct spans *spans)
{
    vec_each (span, spans)
        free(span->copy);
    vec_fini(spans);
}
#define scoped_spans __attribute__((cleanup(spans_fini))) struct spans

void lane_reader_fini(struct lane_reader *lane)
{
    vec_fini(&lane->pinned);
    sieve_fini(&lane->sieve);
}

static uint32_t start_of(const struct pool_reader *reader, uint32_t offset)
{
    return offset & ~(reader->geometry.buffer_bytes - 1);
}

static struct buffer_header read_header(const struct pool_reader *reader, uint32_t start)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return *(const volatile struct buffer_header *)(reader->pool->buffers + start);
}

// Walks back from the cursor to what has been read, or with `is_whole` as far as the chain goes. A
// flight recorder's chain may end, or be cut off, at any buffer.
static bool find_spans(const struct pool_reader *reader, const struct lane_reader *lane,
                       bool is_whole, struct spans *spans)
{
    bool may_break = reader->geometry.on_full == ON_FULL_OVERWRITE;
    // Pairs with the agent's buffer_commit().
    uint32_t end = (uint32_t)__atomic_load_n(&lane->lane->cursor, __ATOMIC_ACQUIRE);
    while (end != CURSOR_NONE) {
        struct span span = {.start = start_of(reader, end), .end = end};
        if (end / reader->geometry.buffer_bytes >= reader->geometry.buffer_count ||
            end - span.start < sizeof span.header || spans->count >= reader->geometry.buffer_count)
            return false;
        span.header = read_header(reader, span.start);
        if (spans->count && span.header.sequence + 1 != vec_last(spans)->header.sequence)
            return may_break;
        if (may_break && !lane->is_dead) {
            span.copy = memcpy(xrealloc(NULL, end - span.start, 1),
                               reader->pool->buffers + span.start, end - span.start);
            if (read_header(reader, span.start).sequence != span.header.sequence) {
                free(span.copy);
                return true;
            }
        }
        vec_push(spans, span);
        if (!is_whole && lane->position && span.header.sequence == lane->sequence)
            return lane->position >= span.start && lane->position <= end;
        end = span.header.previous_end;
    }
    return may_break || is_whole || !lane->position;
}

static void free_buffer(struct pool_reader *reader, uint32_t start)
{
    uint32_t index = start / reader->geometry.buffer_bytes;
    __atomic_fetch_and(&reader->pool->buffers_used[index / 64], ~(1ULL << index % 64),
                       __ATOMIC_RELEASE);
    __atomic_fetch_add(&reader->pool->progress, 1, __ATOMIC_RELAXED);
}

static bool is_pinned(const struct pool_reader *reader, const struct lane_reader *lane,
                      uint32_t start)
{
    for (int i = 0; i < LANE_PINS; i++) {
        uint32_t pin = __atomic_load_n(&lane->lane->pins[i], __ATOMIC_ACQUIRE);
        if (pin && start_of(reader, pin) == start)
            return true;
    }
    return false;
}

static void free_unpinned(struct pool_reader *reader, struct lane_reader *lane)
{
    for (size_t i = lane->pinned.count; i--;) {
        if (lane->is_dead || !is_pinned(reader, lane, lane->pinned.items[i])) {
            free_buffer(reader, lane->pinned.items[i]);
            vec_swap_remove(&lane->pinned, i);
        }
    }
}

static void add_loss(struct lane_reader *lane, struct packer *packer, uint64_t count)
{
    sieve_expire(&lane->sieve, packer, UINT64_MAX); // the returns that would decide may be gone
    packer_add_loss(packer, count);
}

static bool add_events(struct lane_reader *lane, struct packer *packer, const uint8_t *raw,
                       size_t size, uint64_t *count)
{
    return packer->has_meshes ? sieve_add(&lane->sieve, packer, raw, size, count)
                              : packer_add(packer, raw, size, count);
}

static bool marks_exec(const struct pool_reader *reader, const struct lane_reader *lane)
{
    return reader->is_after_exec && lane->thread.pid == reader->first_pid;
}

static void begin_packets(const struct pool_reader *reader, const struct lane_reader *lane,
                          struct packer *packer)
{
    packer_begin(packer, lane->thread, lane->last_ns);
    packer->packet.is_after_exec = marks_exec(reader, lane);
}

static void end_packets(struct pool_reader *reader, struct lane_reader *lane, struct packer *packer)
{
    lane->last_ns = packer_end(packer);
    reader->is_after_exec &= !marks_exec(reader, lane) || packer->packet.is_after_exec;
}

// Raises `*accounted` to `total`, and reports the difference as lost.
static bool account(struct lane_reader *lane, struct packer *packer, uint64_t *accounted,
                    uint64_t total)
{
    if (total <= *accounted)
        return true;
    bool is_overwritten = accounted == &lane->events;
    if (!lane_is_plausible(total, *accounted))
        return false;
    if (lane->go)
        go_sieve_gather_loss(lane->go, total - *accounted, is_overwritten);
    else
        add_loss(lane, packer, total - *accounted);
    *accounted = total;
    return true;
}

static bool read_span(struct pool_reader *reader, struct lane_reader *lane, struct packer *packer,
                      const struct span *span, bool reads_events)
{
    if (!lane->position || span->header.sequence != lane->sequence) {
        lane->position = span->start + sizeof span->header;
        lane->sequence = span->header.sequence;
        if (!account(lane, packer, &lane->lost, span->header.lost) ||
            !account(lane, packer, &lane->events, span->header.preceding))
            return false;
    }
    if (!reads_events)
        return true;
    const uint8_t *buffer = span->copy ? span->copy : reader->pool->buffers + span->start;
    const uint8_t *raw = buffer + (lane->position - span->start);
    size_t size = span->end - lane->position;
    lane->position = span->end;
    return lane->go ? go_sieve_gather(&reader->go_sieve, lane->go, packer, raw, size, &lane->events)
                    : add_events(lane, packer, raw, size, &lane->events);
}

bool lane_has_full_buffers(const struct pool_reader *reader, const struct lane_reader *lane)
{
    uint32_t cursor = (uint32_t)__atomic_load_n(&lane->lane->cursor, __ATOMIC_RELAXED);
    return cursor != CURSOR_NONE &&
           (!lane->position || start_of(reader, cursor) != start_of(reader, lane->position));
}

size_t lane_drain(struct pool_reader *reader, struct lane_reader *lane, struct packer *packer,
                  enum sweep sweep)
{
    if (sweep == SWEEP_FULL_BUFFERS && !lane->pinned.count && !lane_has_full_buffers(reader, lane))
        return 0;

    // Both before the cursor, so that they hold for the moment after the last event read.
    uint64_t now_ns = sweep == SWEEP_LAST ? UINT64_MAX : clock_now_ns();
    uint64_t lost = __atomic_load_n(&lane->lane->lost, __ATOMIC_ACQUIRE);
    scoped_spans spans = {0};
    bool is_sound = find_spans(reader, lane, false, &spans);
    size_t freed = 0;
    begin_packets(reader, lane, packer);
    for (size_t i = spans.count; is_sound && i--;) {
        is_sound =
            read_span(reader, lane, packer, &spans.items[i], i || sweep != SWEEP_FULL_BUFFERS);
        if (i && reader->geometry.on_full != ON_FULL_OVERWRITE) {
            vec_push(&lane->pinned, spans.items[i].start);
            free_unpinned(reader, lane);
            freed++;
        }
    }
    if (is_sound && sweep != SWEEP_FULL_BUFFERS) {
        if (!lane->go)
            sieve_expire(&lane->sieve, packer, now_ns);
        is_sound = account(lane, packer, &lane->lost, lost);
    }
    free_unpinned(reader, lane);
    end_packets(reader, lane, packer);
    reader->is_damaged |= !is_sound;
    return freed;
}

void lane_take_passed(struct pool_reader *reader, struct lane_reader *lane, struct packer *packer)
{
    begin_packets(reader, lane, packer);
    vec_each (run, &lane->go->passed) {
        reader->is_damaged |= !add_events(lane, packer, (const uint8_t *)strbuf_text(&run->events),
                                          run->events.length, &(uint64_t){0});
        if (run->lost)
            add_loss(lane, packer, run->lost);
    }
    go_runs_fini(&lane->go->passed);
    bool is_over = lane->is_dead && go_lane_is_empty(lane->go);
    sieve_expire(&lane->sieve, packer, is_over ? UINT64_MAX : reader->go_sieve.passed_ns);
    end_packets(reader, lane, packer);
}

void lane_discard(struct pool_reader *reader, struct lane_reader *lane, struct packer *packer)
{
    scoped_spans spans = {0};
    uint64_t total = 0;
    if (find_spans(reader, lane, false, &spans) && spans.count) {
        const struct span *last = &spans.items[0];
        total = last->header.preceding;
        struct raw_event event;
        for (uint32_t at = last->start + sizeof last->header, size;
             packer_peek(packer, reader->pool->buffers + at, last->end - at, &event, &size);
             at += size)
            total++;
    }
    if (lane->go)
        go_sieve_remove_lane(&reader->go_sieve, take(lane->go));
    packer_begin(packer, lane->thread, lane->last_ns);
    reader->is_damaged |= !account(lane, packer, &lane->events, total) ||
                          !account(lane, packer, &lane->lost, lane->lane->lost);
    packer_end(packer);
}

void lane_free_buffers(struct pool_reader *reader, struct lane_reader *lane)
{
    scoped_spans spans = {0};
    find_spans(reader, lane, reader->geometry.on_full == ON_FULL_OVERWRITE, &spans);
    vec_each (span, &spans)
        free_buffer(reader, span->start);
    free_unpinned(reader, lane);
}
