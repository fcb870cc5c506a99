#include "consumer/sweep.h"

#include "consumer/load_tracking.h"
#include "consumer/thread_buffer.h"
#include "process/proc.h"

enum { NEW_THREAD_BUFFERS_PER_CHECK = 64, DEAD_THREAD_BUFFERS_KEPT = 256 };

struct pool_reader *sweep_reader_new(struct shared_pool *pool)
{
    struct pool_reader *reader = xcalloc(1, sizeof *reader);
    *reader = (struct pool_reader){.shared = pool,
                                   .pool = pool->memory,
                                   .geometry = pool->geometry,
                                   .buffer_limit = pool->geometry.spare_buffers,
                                   .exec_pid = pool->is_after_exec ? pool->first_pid : 0};
    return reader;
}

void sweep_reader_free(struct pool_reader *reader)
{
    vec_each (thread_buffer, &reader->thread_buffers)
        thread_buffer_reader_fini(thread_buffer);
    vec_fini(&reader->thread_buffers);
    goroutine_filter_fini(&reader->goroutine_filter);
    free(reader);
}

static void find_new_threads(struct pool_reader *reader)
{
    for (uint32_t word = 0; word < COUNT_OF(reader->thread_buffers_seen); word++) {
        // Pairs with the release in the agent's set_up().
        uint64_t fresh =
            __atomic_load_n(&reader->pool->thread_buffers_used[word], __ATOMIC_ACQUIRE) &
            ~reader->thread_buffers_seen[word];
        reader->thread_buffers_seen[word] |= fresh;
        for (; fresh; fresh &= fresh - 1) {
            uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(fresh);
            vec_push(&reader->thread_buffers,
                     (struct thread_buffer_reader){.index = index,
                                                   .absent_ticks = reader->swept_ticks,
                                                   .thread_buffer =
                                                       &reader->pool->thread_buffers[index]});
        }
    }
}

static void identify(const struct pool_reader *reader, struct thread_buffer_reader *thread_buffer,
                     struct packetizer *packetizer)
{
    const struct thread_buffer *seen = thread_buffer->thread_buffer;
    if (!__atomic_load_n(&seen->state, __ATOMIC_ACQUIRE)) // pairs with pool_admit_thread()
        return;
    int32_t vpid = seen->vpid, vtid = (int32_t)seen->key;
    thread_buffer->thread = (struct thread_ids){vpid, vtid, vpid, vtid};
    if (seen->pid_namespace != reader->shared->own_pid_namespace) {
        thread_buffer->thread.pid = __atomic_load_n(&seen->pid, __ATOMIC_RELAXED);
        thread_buffer->thread.tid = __atomic_load_n(&seen->tid, __ATOMIC_RELAXED);
    }
    thread_buffer->is_known = true;
    load_tracking_meet_thread(thread_buffer, packetizer);
}

static struct tally_source find_tallies(const struct pool_reader *reader,
                                        const struct thread_buffer_reader *thread_buffer)
{
    return (struct tally_source){reader->pool, &reader->geometry, thread_buffer->index,
                                 thread_buffer->thread};
}

static void read_tallies(struct pool_reader *reader, struct thread_buffer_reader *thread_buffer,
                         struct packetizer *packetizer, bool is_last)
{
    struct tally_source source = find_tallies(reader, thread_buffer);
    if (reader->geometry.tally_bytes && thread_buffer->is_known && !reader->is_damaged)
        reader->is_damaged = !tallies_read(&thread_buffer->tallies, &source, packetizer, is_last);
}

static void free_thread_buffer(struct pool_reader *reader,
                               struct thread_buffer_reader *thread_buffer)
{
    struct tally_source source = find_tallies(reader, thread_buffer);
    if (reader->geometry.tally_bytes)
        tallies_free(&source);
    thread_buffer_free_chain(reader, thread_buffer);
    reader->thread_buffers_seen[thread_buffer->index / 64] &= ~(1ULL << thread_buffer->index % 64);
    pool_free_thread(reader->shared, thread_buffer->index);
    if (thread_buffer->go)
        goroutine_filter_remove_queue(&reader->goroutine_filter, thread_buffer->go);
    thread_buffer_reader_fini(thread_buffer);
}

static size_t check_threads(struct pool_reader *reader)
{
    size_t dead = 0;
    vec_each (thread_buffer, &reader->thread_buffers) {
        if (!thread_buffer->is_dead && thread_buffer->is_known && thread_buffer->thread.tid > 0)
            thread_buffer->is_dead =
                !proc_thread_exists(thread_buffer->thread.pid, thread_buffer->thread.tid);
        dead += thread_buffer->is_dead;
    }
    return dead;
}

static bool has_disabled_thread(const struct pool_reader *reader)
{
    vec_each (thread_buffer, &reader->thread_buffers)
        if (__atomic_load_n(&thread_buffer->thread_buffer->state, __ATOMIC_RELAXED) ==
            THREAD_DISABLED)
            return true;
    return false;
}

static void report_unbuffered(struct pool_reader *reader, struct packetizer *packetizer)
{
    uint64_t lost = __atomic_load_n(&reader->pool->lost, __ATOMIC_RELAXED);
    reader->is_damaged |= !thread_buffer_is_plausible(lost, reader->lost);
    if (lost == reader->lost || reader->is_damaged)
        return;
    packetizer_begin(packetizer, (struct thread_ids){0}, 0);
    packetizer_add_loss(packetizer, lost - reader->lost);
    packetizer_end(packetizer);
    reader->lost = lost;
}

static void take_rejections(struct pool_reader *reader, struct event_totals *totals)
{
    uint64_t filtered = 0, too_quick = 0;
    for (size_t i = 0; i < POOL_REJECTION_STRIPES; i++) {
        const struct rejections *stripe = &reader->pool->rejections[i];
        filtered += __atomic_load_n(&stripe->filtered, __ATOMIC_RELAXED);
        too_quick += __atomic_load_n(&stripe->too_quick, __ATOMIC_RELAXED);
        uint64_t longest_ns = __atomic_load_n(&stripe->longest_quick_ns, __ATOMIC_RELAXED);
        if (longest_ns > totals->longest_quick_ns)
            totals->longest_quick_ns = longest_ns;
    }
    totals->filtered += filtered - reader->filtered;
    totals->too_quick += too_quick - reader->too_quick;
    reader->filtered = filtered;
    reader->too_quick = too_quick;
}

// Goroutines move between thread buffers, so whenever one thread buffer is read, all are read to
// their ends.
static size_t drain_together(struct pool_reader *reader, struct packetizer *packetizer,
                             enum sweep sweep, uint64_t start_ticks)
{
    bool is_due = sweep != SWEEP_FULL_BUFFERS;
    vec_each (thread_buffer, &reader->thread_buffers)
        is_due =
            is_due ||
            (thread_buffer->is_known && thread_buffer->is_dead && !thread_buffer->is_read_out) ||
            thread_buffer_has_full(reader, thread_buffer);
    if (!is_due)
        return 0;
    bool is_filtered = packetizer->has_call_limits || reader->geometry.on_full == ON_FULL_OVERWRITE;
    size_t freed = 0;
    vec_each (thread_buffer, &reader->thread_buffers) {
        if (!thread_buffer->is_known || reader->is_damaged)
            continue;
        if (is_filtered && !thread_buffer->go)
            thread_buffer->go =
                goroutine_filter_add_queue(&reader->goroutine_filter, thread_buffer->thread.pid);
        thread_buffer->is_read_out = thread_buffer->is_dead || sweep == SWEEP_LAST;
        freed += thread_buffer_drain(reader, thread_buffer, packetizer,
                                     thread_buffer->is_read_out ? SWEEP_LAST : SWEEP_ALL);
    }
    if (sweep_is_outdated(packetizer, sweep))
        return freed; // some were not read
    bool is_last = sweep == SWEEP_LAST || reader->until_ticks || reader->is_damaged;
    struct segment segment;
    if (is_filtered && (is_last || clock_sync_find(&packetizer->clock_sync, start_ticks, &segment)))
        goroutine_filter_judge(&reader->goroutine_filter, packetizer,
                               is_last ? UINT64_MAX : clock_sync_convert(&segment, start_ticks));
    vec_each (thread_buffer, &reader->thread_buffers)
        if (thread_buffer->go)
            thread_buffer_take_passed(reader, thread_buffer, packetizer);
    return freed;
}

// Each thread has one sub-buffer beyond the spare ones.
static void announce_room(struct pool_reader *reader)
{
    uint32_t limit = reader->geometry.spare_buffers + (uint32_t)reader->thread_buffers.count;
    if (limit != reader->buffer_limit)
        __atomic_store_n(&reader->pool->buffer_limit, limit, __ATOMIC_RELAXED);
    if (limit > reader->buffer_limit)
        reader->unannounced += limit - reader->buffer_limit;
    reader->buffer_limit = limit;
    if (reader->unannounced)
        pool_note_room(reader->pool, reader->unannounced);
    reader->unannounced = 0;
}

static size_t sweep_once(struct pool_reader *reader, struct packetizer *packetizer,
                         enum sweep sweep)
{
    uint64_t ticks = clock_sync_ticks(&packetizer->clock_sync);
    pool_beat(reader->shared, ticks);
    find_new_threads(reader);
    vec_each (thread_buffer, &reader->thread_buffers)
        if (!thread_buffer->is_known)
            identify(reader, thread_buffer, packetizer);
    load_tracking_check_requests(reader, packetizer);
    reader->swept_ticks = ticks;

    bool is_flight_recorder = reader->geometry.on_full == ON_FULL_OVERWRITE;
    // Each check asks after every thread, so many threads must make it rarer.
    size_t known = reader->thread_buffers_at_last_check;
    bool checks = sweep != SWEEP_FULL_BUFFERS ||
                  reader->thread_buffers.count >= known + known / 4 + NEW_THREAD_BUFFERS_PER_CHECK;
    size_t dead = checks ? check_threads(reader) : 0;
    // This comes after the check, so the classes of all of a dead thread's events are known.
    packetizer_update(packetizer);
    costs_take_samples(&packetizer->costs, &reader->pool->costs, &reader->cost_samples);
    packetizer->costs.has_filters |= checks && has_disabled_thread(reader);
    bool keeps_events = is_flight_recorder && sweep < SWEEP_SNAPSHOT;
    size_t freed = 0, kept = 0;
    if (packetizer->has_goroutines && !keeps_events)
        freed = drain_together(reader, packetizer, sweep, ticks);
    if (packetizer->has_goroutines && sweep_is_outdated(packetizer, sweep))
        return freed; // a dead thread's events may not have been passed on yet
    vec_each (thread_buffer, &reader->thread_buffers) {
        bool is_over = thread_buffer->is_dead || sweep == SWEEP_LAST;
        bool is_read = thread_buffer->is_known && !reader->is_damaged;
        bool is_held = thread_buffer->go && !goroutine_queue_is_empty(thread_buffer->go);
        if (keeps_events) {
            // It remembers only so many threads that have ended.
            is_over = thread_buffer->is_dead && !is_held && dead > DEAD_THREAD_BUFFERS_KEPT &&
                      __atomic_load_n(&reader->pool->triggers.fired, __ATOMIC_RELAXED) ==
                          reader->saved_triggers;
            dead -= is_over;
            if (is_read && is_over)
                thread_buffer_discard(reader, thread_buffer, packetizer);
        } else if (is_read && !packetizer->has_goroutines) {
            freed += thread_buffer_drain(reader, thread_buffer, packetizer,
                                         is_over ? SWEEP_LAST : sweep);
        }
        if (is_over || sweep == SWEEP_TALLIES)
            read_tallies(reader, thread_buffer, packetizer, is_over);
        if (is_over && thread_buffer->is_dead && !is_held && !reader->is_damaged) {
            free_thread_buffer(reader, thread_buffer);
            freed++;
        } else {
            reader->thread_buffers.items[kept++] = *thread_buffer;
        }
    }
    reader->thread_buffers.count = kept;
    if (checks) {
        reader->thread_buffers_at_last_check = kept;
        report_unbuffered(reader, packetizer);
    }
    // Until the end they matter only to the status of a session that has kept nothing.
    if ((packetizer->costs.has_filters || reader->geometry.tally_bytes) &&
        (sweep == SWEEP_LAST || (sweep != SWEEP_FULL_BUFFERS && !packetizer->totals.events)))
        take_rejections(reader, &packetizer->totals);
    announce_room(reader);
    return freed;
}

size_t sweep_pool(struct pool_reader *reader, struct packetizer *packetizer, enum sweep sweep)
{
    size_t freed = 0;
    reader->is_damaged |= pool_is_damaged(reader->shared);
    for (bool is_due = true; is_due && !reader->is_damaged;) {
        freed += sweep_once(reader, packetizer, sweep);
        is_due = sweep_is_outdated(packetizer, sweep);
    }
    if (reader->is_damaged)
        pool_mark_damaged(reader->shared);
    return freed;
}
