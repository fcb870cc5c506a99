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

// Whether a snapshot that is still to be written may have events in the sub-buffer.
static bool is_held(const struct buffer_header *header, const struct buffer_header *successor,
                    uint32_t fired, uint32_t saved)
{
    return fired != saved && header->epoch != fired && !counter_is_before(successor->epoch, saved);
}

// For the flight recorder: unlinks the oldest sub-buffer that is not among the newest `kept`, nor
// held for a snapshot, nor one of the first `spared` with the entry of a call that may trigger.
// `has_more` tells whether another one could go.
static uint32_t recycle(const struct agent *agent, struct thread_buffer *thread_buffer,
                        uint32_t cursor, uint32_t kept, uint32_t spared, bool *has_more)
{
    const struct triggers *triggers = &runtime_pool(agent)->triggers;
    uint32_t saved = load_acquire(&triggers->saved); // pairs with the release in snapshots.c
    uint32_t fired = load_relaxed(&triggers->fired);
    struct buffer_header *link = NULL;
    uint32_t oldest = CURSOR_NONE;
    for (uint32_t end = cursor, count = 1;
         is_in_pool(agent, end) && count < agent->settings.buffer_count; count++) {
        struct buffer_header *successor = header_of(agent, end);
        end = successor->previous_end;
        if (count < kept || !is_in_pool(agent, end) ||
            is_held(header_of(agent, end), successor, fired, saved))
            continue;
        if (spared && header_of(agent, end)->open_entries) {
            spared--;
            continue;
        }
        *has_more = link;
        link = successor;
        oldest = end;
    }
    if (!link || (uint32_t)load_relaxed(&thread_buffer->cursor) != cursor)
        return CURSOR_NONE;
    struct buffer_header *header = header_of(agent, oldest);
    if (!swap_atomic(&link->previous_end, oldest, header->previous_end))
        return CURSOR_NONE;
    store_relaxed(&header->owner, 0);
    store_release(&header->previous_end, CURSOR_NONE);
    // An interrupted writer may yet write there, so a pinned sub-buffer is given up for good.
    return is_pinned(agent, thread_buffer, oldest) ? CURSOR_NONE : start_of(agent, oldest);
}

static uint32_t acquire_by_overwriting(const struct agent *agent,
                                       struct thread_buffer *thread_buffer, uint32_t cursor)
{
    uint32_t kept = agent->settings.kept_buffers - 1; // the new one counts too
    bool has_more = false;
    uint32_t start = recycle(agent, thread_buffer, cursor, kept, TRIGGER_ENTRY_BUFFERS, &has_more);
    // A chain that has grown for a snapshot shrinks again.
    if (has_more && start != CURSOR_NONE) {
        release(agent, start);
        start = recycle(agent, thread_buffer, cursor, kept, TRIGGER_ENTRY_BUFFERS, &has_more);
    }
    if (start == CURSOR_NONE)
        start = allocate(agent, POOL_MAX_BUFFERS);
    return start == CURSOR_NONE ? recycle(agent, thread_buffer, cursor, 1, 0, &has_more) : start;
}

static uint32_t acquire(struct agent *agent, struct thread_buffer *thread_buffer, uint32_t cursor)
{
    struct pool *pool = runtime_pool(agent);
    if (agent->settings.on_full == ON_FULL_OVERWRITE)
        return acquire_by_overwriting(agent, thread_buffer, cursor);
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
    struct buffer_header header = {.previous_end = end,
                                   .lost = load_relaxed(&thread_buffer->lost),
                                   .earlier_end = CURSOR_NONE};
    struct pool *pool = runtime_pool(agent);
    bool overwrites = agent->settings.on_full == ON_FULL_OVERWRITE;
    if (overwrites)
        header.epoch = load_relaxed(&pool->triggers.fired);
    if (is_in_pool(agent, end)) {
        const struct buffer_header *previous = header_of(agent, end);
        header.sequence = previous->sequence + 1;
        header.preceding = overwrites ? previous->preceding + cursor / CURSOR_ONE_EVENT : 0;
        header.earlier_end = previous->epoch == header.epoch ? previous->earlier_end : end;
    }
    *header_of(agent, start) = header;
    // Pairs with the acquire in the tracer's read_header().
    store_release(&header_of(agent, start)->owner,
                  (uint32_t)(thread_buffer - pool->thread_buffers) + 1);
    if (cursor & CURSOR_OPEN)
        pin(thread_buffer, end);
    if (!cpu_swap_local(&thread_buffer->cursor, cursor, start + sizeof(struct buffer_header)))
        release(agent, start); // a signal handler got there first
    return true;
}

void buffer_keep_entry(const struct agent *agent, const struct thread_buffer *thread_buffer,
                       struct trigger_call *call)
{
    uint32_t end = (uint32_t)load_relaxed(&thread_buffer->cursor);
    if (!is_in_pool(agent, end))
        return;
    call->entry_end = end;
    call->entry_sequence = header_of(agent, end)->sequence;
    add_atomic(&header_of(agent, end)->open_entries, 1);
}

// The call may be from an earlier session, or a parent's.
void buffer_drop_entry(const struct agent *agent, struct trigger_call *call)
{
    uint32_t end = call->entry_end;
    call->entry_end = 0;
    if (!end || !is_in_pool(agent, end) || header_of(agent, end)->sequence != call->entry_sequence)
        return;
    uint32_t *open_entries = &header_of(agent, end)->open_entries;
    for (uint32_t count; (count = load_relaxed(open_entries));)
        if (swap_atomic(open_entries, count, count - 1))
            return;
}
