#include "consumer/loop.h"

#include "base/clock.h"
#include "base/lock.h"
#include "consumer/load_tracking.h"

#include <sys/eventfd.h>
#include <sys/prctl.h>

enum { SHORTEST_SLEEP_NS = 20 * NS_PER_US, LONGEST_SLEEP_NS = NS_PER_MS };
// About ten times what it takes to find a pool or a thread idle, so that polling leaves the session
// and the programs their processor.
enum {
    REST_PER_POOL_NS = 5 * NS_PER_US,
    REST_PER_THREAD_NS = 200,
    LONGEST_REST_NS = 5 * NS_PER_MS
};

void loop_free_jobs(struct job_queue *jobs)
{
    vec_each (job, jobs)
        if (job->kind == JOB_THREAD_FILTER && job->filter)
            thread_predicate_free(job->filter);
    arena_fini(&jobs->texts);
    vec_fini(jobs);
}

static void sweep_kernel(struct consumer *consumer, enum sweep sweep)
{
    if (consumer->kernel_events)
        kernel_events_sweep(consumer->kernel_events, &consumer->packetizer, consumer->thread_filter,
                            sweep);
}

static void flush(struct consumer *consumer, enum sweep sweep)
{
    struct packetizer *packetizer = &consumer->packetizer;
    map_each (entry, &consumer->readers) {
        snapshots_serve(&consumer->snapshots, entry->value, &consumer->readers, packetizer,
                        sweep == SWEEP_LAST);
        sweep_pool(entry->value, packetizer, sweep);
    }
    sweep_kernel(consumer, sweep);
    load_tracking_purge(&consumer->readers, packetizer);
    if (!packetizer->sink_error)
        packetizer_check(packetizer, costs_tell(&packetizer->costs));
    if (!packetizer->sink_error)
        packetizer_check(packetizer,
                         packetizer->sink->ops->flush(packetizer->sink, consumer->jobs_taken_ns));
}

static void start_first_interval(struct consumer *consumer)
{
    if (!consumer->tally_interval_ns || consumer->interval_start_ns)
        return;
    consumer->interval_start_ns = clock_now_ns();
    consumer->interval_due_ns = consumer->interval_start_ns + consumer->tally_interval_ns;
}

// The counters have just been read. After a blocked output, one long interval makes up for all.
static void end_interval(struct consumer *consumer, uint64_t end_ns, bool is_last)
{
    struct packetizer *packetizer = &consumer->packetizer;
    if (!consumer->interval_start_ns)
        return;
    if (!packetizer->sink_error)
        packetizer_check(packetizer,
                         packetizer->sink->ops->end_interval(
                             packetizer->sink,
                             &(struct interval){consumer->interval_start_ns, end_ns, is_last}));
    consumer->interval_start_ns = end_ns;
    consumer->interval_due_ns += consumer->tally_interval_ns;
    if (consumer->interval_due_ns <= end_ns)
        consumer->interval_due_ns = end_ns + consumer->tally_interval_ns;
}

static void remove_pool(struct consumer *consumer, struct shared_pool *pool)
{
    struct pool_reader *reader = map_remove(&consumer->readers, (uintptr_t)pool);
    snapshots_serve(&consumer->snapshots, reader, &consumer->readers, &consumer->packetizer, true);
    sweep_pool(reader, &consumer->packetizer, SWEEP_LAST);
    load_tracking_leave_pool(reader, &consumer->packetizer);
    sweep_reader_free(reader);
    HOLD_LOCK(&consumer->lock);
    vec_push(&consumer->drained, pool);
}

static void run_job(struct consumer *consumer, struct consumer_job *job)
{
    struct packetizer *packetizer = &consumer->packetizer;
    struct sink *sink = packetizer->sink;
    switch (job->kind) {
    case JOB_ADD_POOL:
        map_put(&consumer->readers, (uintptr_t)job->pool, sweep_reader_new(job->pool));
        start_first_interval(consumer);
        break;
    case JOB_DRAIN_POOL:
        sweep_pool(map_get(&consumer->readers, (uintptr_t)job->pool), packetizer, SWEEP_ALL);
        break;
    case JOB_REMOVE_POOL:
        remove_pool(consumer, job->pool);
        break;
    case JOB_SKIPPED:
        if (!packetizer->sink_error)
            packetizer_check(packetizer, sink->ops->skip(sink, &job->skipped));
        break;
    case JOB_UNTRACED:
        if (!packetizer->sink_error)
            packetizer_check(packetizer, sink->ops->note_untraced(sink, &job->untraced));
        break;
    case JOB_THREAD_FILTER:
        if (consumer->thread_filter)
            thread_predicate_free(consumer->thread_filter);
        consumer->thread_filter = take(job->filter);
        break;
    case JOB_FLUSH:
        flush(consumer, job->sweep);
        break;
    case JOB_STOP:
        if (!job->finishes_sink)
            break;
        flush(consumer, SWEEP_LAST);
        end_interval(consumer, clock_now_ns(), true);
        load_tracking_end(packetizer);
        packetizer_check(packetizer, sink->ops->finish(sink, packetizer->totals.unwritten));
        break;
    }
}

// Copies out what the session may ask for.
static void publish(struct consumer *consumer, size_t done_count, bool has_ended)
{
    HOLD_LOCK(&consumer->lock);
    bool is_news = (done_count && consumer->drained.count) || has_ended ||
                   consumer->sink_error != consumer->packetizer.sink_error ||
                   consumer->snapshots.notes.count;
    vec_each (note, &consumer->snapshots.notes)
        vec_push(&consumer->snapshot_notes, *note);
    consumer->snapshots.notes.count = 0;
    consumer->totals = consumer->packetizer.totals;
    consumer->totals.removal = consumer->packetizer.sink->removal;
    consumer->sink_error = consumer->packetizer.sink_error;
    consumer->jobs_done += done_count;
    consumer->turn_ns = clock_now_ns();
    consumer->has_ended = has_ended;
    if (is_news)
        eventfd_write(consumer->wake_fd, 1);
}

// Sleeps for that long unless there are jobs, and runs those. Says whether the last was to stop.
static bool run_jobs(struct consumer *consumer, uint64_t sleep_ns)
{
    __attribute__((cleanup(loop_free_jobs))) struct job_queue jobs = {0};
    {
        HOLD_LOCK(&consumer->lock);
        struct timespec until = clock_timespec(clock_now_ns() + sleep_ns);
        if (sleep_ns && !consumer->jobs.count)
            pthread_cond_clockwait(&consumer->has_jobs, &consumer->lock, CLOCK_MONOTONIC, &until);
        consumer->jobs_taken_ns = clock_now_ns();
        jobs = consumer->jobs;
        consumer->jobs = (struct job_queue){0};
    }
    vec_each (job, &jobs)
        run_job(consumer, job);
    bool is_over = jobs.count && vec_last(&jobs)->kind == JOB_STOP;
    if (consumer->snapshots.notes.count && !is_over)
        flush(consumer, SWEEP_ALL); // a snapshot can be read by the time that it is announced
    publish(consumer, jobs.count, is_over);
    return is_over;
}

// Returns how much of its spare buffers the busiest pool had used, in 64ths. `rest_ns` is
// the least that should pass before the next sweep, unless there is much to do.
static size_t sweep_full_buffers(struct consumer *consumer, uint64_t *rest_ns)
{
    *rest_ns = 0;
    size_t load = 0;
    bool has_requests = false;
    map_each (entry, &consumer->readers) {
        struct pool_reader *reader = entry->value;
        uint32_t requests = __atomic_load_n(&reader->pool->requests, __ATOMIC_RELAXED);
        if (requests != reader->requests && !reader->is_damaged && !has_requests) {
            has_requests = true;
            eventfd_write(consumer->wake_fd, 1);
        }
        reader->requests = requests;
        snapshots_serve(&consumer->snapshots, reader, &consumer->readers, &consumer->packetizer,
                        false);
        size_t freed = sweep_pool(reader, &consumer->packetizer, SWEEP_FULL_BUFFERS);
        size_t share = freed * 64 / reader->geometry.spare_buffers;
        load = share > load ? share : load;
        *rest_ns += REST_PER_POOL_NS + REST_PER_THREAD_NS * reader->thread_buffers.count;
    }
    *rest_ns = *rest_ns < LONGEST_REST_NS ? *rest_ns : LONGEST_REST_NS;
    sweep_kernel(consumer, SWEEP_FULL_BUFFERS);
    return load;
}

static void poll_costs(struct packetizer *packetizer)
{
    if (!packetizer->sink_error)
        packetizer_check(packetizer, costs_poll(&packetizer->costs, packetizer->totals.events));
}

// It aims to find about an eighth of the spare buffers full: enough for large writes, and far from
// holding the program up.
void *loop_run(void *argument)
{
    struct consumer *consumer = argument;
    prctl(PR_SET_TIMERSLACK, 5 * NS_PER_US);
    uint64_t next_flush_ns = clock_now_ns() + consumer->flush_interval_ns;
    uint64_t sleep_ns = SHORTEST_SLEEP_NS, rest_ns = 0;
    for (size_t load = 0; !run_jobs(consumer, load > 16            ? 0
                                              : sleep_ns > rest_ns ? sleep_ns
                                                                   : rest_ns);) {
        load = sweep_full_buffers(consumer, &rest_ns);
        poll_costs(&consumer->packetizer);
        uint64_t now_ns = clock_now_ns();
        if (consumer->interval_due_ns && now_ns >= consumer->interval_due_ns) {
            flush(consumer, SWEEP_TALLIES);
            end_interval(consumer, now_ns, false);
        } else if (now_ns >= next_flush_ns) {
            flush(consumer, SWEEP_ALL);
            next_flush_ns = clock_now_ns() + consumer->flush_interval_ns;
        }
        if (load > 16 || __atomic_exchange_n(&consumer->is_expecting, false, __ATOMIC_RELAXED))
            sleep_ns = SHORTEST_SLEEP_NS;
        else if (load > 8)
            sleep_ns = sleep_ns / 2 + SHORTEST_SLEEP_NS / 2;
        else if (sleep_ns < LONGEST_SLEEP_NS)
            sleep_ns += sleep_ns / 16;
    }
    return NULL;
}
