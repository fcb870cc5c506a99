#include "agent/buffer.h"

#include "agent/cost.h"

static bool is_in_pool(const struct agent *agent, uint32_t offset)
{
    return offset / agent->settings.buffer_bytes < agent->settings.buffer_count;
}

static uint32_t start_of(const struct agent *agent, uint32_t offset)
{
    return offset & ~(agent->settings.buffer_bytes - 1);
}

static struct buffer_header *header_of(const struct agent *agent, uint32_t offset)
{
    return (struct buffer_header *)(agent->buffers + start_of(agent, offset));
}

// Takes the lowest free sub-buffer, so that the fewest pages are ever touched.
static uint32_t allocate(const struct agent *agent, uint64_t limit)
{
    uint64_t *used = runtime_pool(agent)->buffers_used;
    limit = runtime_min(limit, agent->settings.buffer_count);
    for (uint32_t word = 0; word * 64ULL < limit; word++) {
        for (uint64_t bits; (bits = load_relaxed(&used[word])) != UINT64_MAX;) {
            uint32_t bit = (uint32_t)__builtin_ctzll(~bits);
            if (word * 64 + bit >= limit)
                return CURSOR_NONE;
            if (swap_atomic(&used[word], bits, bits | 1ULL << bit))
                return (word * 64 + bit) * agent->settings.buffer_bytes;
        }
    }
    return CURSOR_NONE;
}

static void release(const struct agent *agent, uint32_t start)
{
    uint32_t index = start / agent->settings.buffer_bytes;
    __atomic_fetch_and(&runtime_pool(agent)->buffers_used[index / 64], ~(1ULL << index % 64),
                       __ATOMIC_RELEASE);
}

static bool is_pinned(const struct agent *agent, const struct thread_buffer *thread_buffer,
                      uint32_t offset)
{
    for (int i = 0; i < THREAD_BUFFER_PINS; i++)
        if (thread_buffer->pins[i] &&
            start_of(agent, thread_buffer->pins[i]) == start_of(agent, offset))
            return true;
    return false;
}

// For the flight recorder: unlinks the oldest sub-buffer of the chain, if the chain has `enough`.
static uint32_t recycle(const struct agent *agent, struct thread_buffer *thread_buffer,
                        uint32_t cursor, uint32_t enough)
{
    struct buffer_header *successor = NULL;
    uint32_t end = cursor;
    uint32_t count = 1;
    for (; is_in_pool(agent, end) && count < agent->settings.buffer_count; count++) {
        uint32_t previous_end = header_of(agent, end)->previous_end;
        if (!is_in_pool(agent, previous_end))
            break;
        successor = header_of(agent, end);
        end = previous_end;
    }
    if (!successor || count < enough || !swap_atomic(&successor->previous_end, end, CURSOR_NONE))
        return CURSOR_NONE;
    // An interrupted writer may yet write there, so a pinned sub-buffer is given up for good.
    return is_pinned(agent, thread_buffer, end) ? CURSOR_NONE : start_of(agent, end);
}

static uint32_t acquire(struct agent *agent, struct thread_buffer *thread_buffer, uint32_t cursor)
{
    struct pool *pool = runtime_pool(agent);
    if (agent->settings.on_full == ON_FULL_OVERWRITE) {
        uint32_t start = recycle(agent, thread_buffer, cursor, agent->settings.kept_buffers);
        if (start == CURSOR_NONE)
            start = allocate(agent, POOL_MAX_BUFFERS);
        return start == CURSOR_NONE ? recycle(agent, thread_buffer, cursor, 2) : start;
    }
    struct timeout timeout = {0};
    for (;;) {
        // Before the search, so that a sub-buffer that is freed after it ends the sleep.
        uint32_t freed = load_acquire(&pool->buffers_freed); // pairs with pool_note_room()
        uint32_t start = allocate(agent, cursor == CURSOR_NONE ? POOL_MAX_BUFFERS
                                                               : load_relaxed(&pool->buffer_limit));
        if (start != CURSOR_NONE || agent->settings.on_full == ON_FULL_DROP)
            return start;
        // With pool_note_room(), either this thread sees the change or the tracer sees the sleeper.
        __atomic_fetch_add(&pool->buffer_sleepers, 1, __ATOMIC_SEQ_CST);
        uint64_t start_ticks = runtime_ticks(agent);
        bool keeps_waiting = runtime_wait(agent, &timeout, &pool->buffers_freed, freed, freed,
                                          &pool->gave_up_buffers);
        __atomic_fetch_sub(&pool->buffer_sleepers, 1, __ATOMIC_RELAXED);
        cost_note_wait(agent, start_ticks);
        if (!keeps_waiting)
            return CURSOR_NONE;
    }
}

static void pin(struct thread_buffer *thread_buffer, uint32_t cursor)
{
    for (int i = 0; i < THREAD_BUFFER_PINS; i++)
        if (swap_atomic(&thread_buffer->pins[i], 0, cursor))
            return;
    // Handlers do not nest this deep: the writers that hold these pins were abandoned.
    thread_buffer->pins[thread_buffer->next_pin++ % THREAD_BUFFER_PINS] = cursor;
}

void buffer_unpin(struct thread_buffer *thread_buffer, uint32_t cursor)
{
    for (int i = 0; i < THREAD_BUFFER_PINS; i++)
        swap_atomic(&thread_buffer->pins[i], cursor, 0);
}

bool buffer_advance(struct agent *agent, struct thread_buffer *thread_buffer, uint64_t cursor)
{
    uint32_t end = (uint32_t)cursor;
    uint32_t start = acquire(agent, thread_buffer, end);
    if (start == CURSOR_NONE)
        return false;
    cpu_prefetch_for_writing(agent->buffers + start, BUFFER_PREFETCH_BYTES);
    struct buffer_header header = {.previous_end = end, .lost = load_relaxed(&thread_buffer->lost)};
    if (is_in_pool(agent, end)) {
        header.sequence = header_of(agent, end)->sequence + 1;
        if (agent->settings.on_full == ON_FULL_OVERWRITE)
            header.preceding = header_of(agent, end)->preceding + cursor / CURSOR_ONE_EVENT;
    }
    *header_of(agent, start) = header;
    if (cursor & CURSOR_OPEN)
        pin(thread_buffer, end);
    if (!cpu_swap_local(&thread_buffer->cursor, cursor, start + sizeof(struct buffer_header)))
        release(agent, start); // a signal handler got there first
    return true;
}
