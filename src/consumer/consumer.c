#include "consumer/consumer.h"

#include "arch/host.h"
#include "base/clock.h"
#include "base/lock.h"
#include "consumer/kernel_events.h"
#include "consumer/load_tracking.h"
#include "consumer/snapshots.h"
#include "consumer/sweep.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SHORTEST_SLEEP_NS = 20 * NS_PER_US, LONGEST_SLEEP_NS = NS_PER_MS };
// About ten times what it takes to find a pool or a thread idle, so that polling leaves the session
// and the programs their processor.
enum {
    REST_PER_POOL_NS = 5 * NS_PER_US,
    REST_PER_THREAD_NS = 200,
    LONGEST_REST_NS = 5 * NS_PER_MS
};

enum job_kind {
    JOB_ADD_POOL,
    JOB_DRAIN_POOL,
    JOB_REMOVE_POOL,
    JOB_SKIPPED,
    JOB_UNTRACED,
    JOB_THREAD_FILTER,
    JOB_FLUSH,
    JOB_STOP,
};

struct consumer_job {
    enum job_kind kind;
    union {
        struct shared_pool *pool;
        struct skipped skipped;
        struct untraced untraced;
        struct thread_predicate *filter;
        enum sweep sweep;
        bool finishes_sink;
    };
};

struct job_queue {
    VEC_OF(struct consumer_job);
    struct arena texts;
};

struct consumer {
    uint64_t flush_interval_ns, tally_interval_ns;
    int wake_fd;
    struct kernel_events *kernel_events; // or NULL
    bool is_expecting;                   // atomic

    // The consumer's thread alone, while it runs.
    struct packetizer packetizer;
    struct map readers; // a shared pool -> its reader
    struct thread_predicate *thread_filter;
    struct snapshots snapshots;
    uint64_t jobs_taken_ns;                      // it knows of every pool that had an event by then
    uint64_t interval_start_ns, interval_due_ns; // of the tallies; 0 before the first pool

    // Both threads. The lock is held only to copy these.
    pthread_mutex_t lock;
    pthread_cond_t has_jobs;
    struct job_queue jobs;
    uint64_t jobs_given, jobs_done;
    vec(struct shared_pool *) drained;
    struct snapshot_notes snapshot_notes;
    struct event_totals totals;
    const struct error *sink_error;
    uint64_t turn_ns; // when it last began a turn of its loop
    bool has_ended;

    // The session's thread alone.
    pthread_t thread;
    bool is_running;
    clockid_t processor_clock;
    uint64_t processor_ns, read_ns; // its processor time, and when that was read
    uint64_t idle_ns;               // for how long that has not changed
    uint64_t busy_processor_ns;     // as of the last consumer_is_busy()
};

static void job_queue_fini(struct job_queue *jobs)
{
    vec_each (job, jobs)
        if (job->kind == JOB_THREAD_FILTER && job->filter)
            thread_predicate_free(job->filter);
    arena_fini(&jobs->texts);
    vec_fini(jobs);
}

static bool uses_counter(void)
{
    const char *choice = getenv("GRAFT_CLOCK");
    return !(choice && strcmp(choice, "monotonic") == 0) && host_has_counter();
}

struct error *consumer_new(const struct consumer_options *options, struct consumer **out)
{
    struct consumer *consumer = xcalloc(1, sizeof *consumer);
    *consumer = (struct consumer){.flush_interval_ns = options->flush_interval_ns,
                                  .tally_interval_ns = options->tally_interval_ns,
                                  .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .has_jobs = PTHREAD_COND_INITIALIZER};
    struct error *error =
        consumer->wake_fd < 0 ? error_os(errno, "cannot make an event descriptor") : NULL;
    packetizer_init(&consumer->packetizer, options->sink, uses_counter());
    if (!error && kernel_is_wanted(&options->kernel))
        error = kernel_events_new(&options->kernel, options->follows_children,
                                  &consumer->kernel_events);
    if (error)
        consumer_free(consumer);
    else
        *out = consumer;
    return error;
}

void consumer_free(struct consumer *consumer)
{
    job_queue_fini(&consumer->jobs);
    map_fini(&consumer->readers);
    vec_fini(&consumer->drained);
    vec_fini(&consumer->snapshots.notes);
    vec_fini(&consumer->snapshot_notes);
    if (consumer->thread_filter)
        thread_predicate_free(consumer->thread_filter);
    if (consumer->kernel_events)
        kernel_events_free(consumer->kernel_events);
    packetizer_fini(&consumer->packetizer);
    fd_cleanup(&consumer->wake_fd);
    free(consumer);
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
    __attribute__((cleanup(job_queue_fini))) struct job_queue jobs = {0};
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
static void *run(void *argument)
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

struct error *consumer_start(struct consumer *consumer)
{
    int cause = pthread_create(&consumer->thread, NULL, run, consumer);
    if (cause)
        return error_os(cause, "cannot start a thread");
    consumer->is_running = true;
    consumer->read_ns = clock_now_ns();
    pthread_getcpuclockid(consumer->thread, &consumer->processor_clock);
    return NULL;
}

// The lock is held.
static void push_job(struct consumer *consumer, struct consumer_job job)
{
    vec_push(&consumer->jobs, job);
    consumer->jobs_given++;
    pthread_cond_signal(&consumer->has_jobs);
}

static void give_job(struct consumer *consumer, struct consumer_job job)
{
    HOLD_LOCK(&consumer->lock);
    push_job(consumer, job);
}

void consumer_stop(struct consumer *consumer, bool finishes_sink)
{
    give_job(consumer, (struct consumer_job){JOB_STOP, .finishes_sink = finishes_sink});
}

bool consumer_has_stopped(struct consumer *consumer)
{
    bool has_ended;
    {
        HOLD_LOCK(&consumer->lock);
        has_ended = consumer->has_ended;
    }
    if (has_ended && consumer->is_running) {
        pthread_join(consumer->thread, NULL);
        consumer->is_running = false;
    }
    return !consumer->is_running;
}

int consumer_wake_fd(const struct consumer *consumer)
{
    return consumer->wake_fd;
}

void consumer_expect_request(struct consumer *consumer)
{
    __atomic_store_n(&consumer->is_expecting, true, __ATOMIC_RELAXED);
}

const struct clock_sync *consumer_clock(const struct consumer *consumer)
{
    return &consumer->packetizer.clock_sync;
}

uint32_t consumer_register_probe(struct consumer *consumer, const struct probe *probe)
{
    return class_registry_add(&consumer->packetizer.registry, probe);
}

uint32_t consumer_register_image(struct consumer *consumer, struct image *image)
{
    return class_registry_add_image(&consumer->packetizer.registry, image);
}

bool consumer_names_pointers(const struct consumer *consumer, const struct probe *probe)
{
    return consumer->packetizer.sink->ops->name_symbol &&
           (address_scan_has_pointers(probe->on_hit) ||
            (probe->on_return && address_scan_has_pointers(probe->on_return)));
}

void consumer_register_symbols(struct consumer *consumer, struct symbol_index *symbols)
{
    class_registry_add_symbols(&consumer->packetizer.registry, symbols);
}

void consumer_note_loads(struct consumer *consumer, const struct load_change *change)
{
    class_registry_add_loads(&consumer->packetizer.registry, change);
}

void consumer_add_pool(struct consumer *consumer, struct shared_pool *pool)
{
    give_job(consumer, (struct consumer_job){JOB_ADD_POOL, .pool = pool});
}

void consumer_drain_pool(struct consumer *consumer, struct shared_pool *pool)
{
    give_job(consumer, (struct consumer_job){JOB_DRAIN_POOL, .pool = pool});
}

void consumer_remove_pool(struct consumer *consumer, struct shared_pool *pool)
{
    give_job(consumer, (struct consumer_job){JOB_REMOVE_POOL, .pool = pool});
}

struct shared_pool *consumer_take_drained(struct consumer *consumer)
{
    HOLD_LOCK(&consumer->lock);
    return consumer->drained.count ? consumer->drained.items[--consumer->drained.count] : NULL;
}

// The lock is held.
static const char *copy_text(struct consumer *consumer, const char *text)
{
    return text ? arena_strdup(&consumer->jobs.texts, text) : NULL;
}

void consumer_note_skipped(struct consumer *consumer, const struct skipped *skipped)
{
    HOLD_LOCK(&consumer->lock);
    struct skipped copy = {copy_text(consumer, skipped->function),
                           copy_text(consumer, skipped->object),
                           copy_text(consumer, skipped->reason)};
    push_job(consumer, (struct consumer_job){JOB_SKIPPED, .skipped = copy});
}

void consumer_note_untraced(struct consumer *consumer, const struct untraced *untraced)
{
    HOLD_LOCK(&consumer->lock);
    struct untraced copy = {untraced->pid, copy_text(consumer, untraced->object),
                            copy_text(consumer, untraced->reason)};
    push_job(consumer, (struct consumer_job){JOB_UNTRACED, .untraced = copy});
}

void consumer_set_thread_filter(struct consumer *consumer, struct thread_predicate *filter)
{
    give_job(consumer, (struct consumer_job){JOB_THREAD_FILTER, .filter = filter});
}

struct error *consumer_watch_process(struct consumer *consumer, pid_t pid,
                                     const struct thread_predicate *only)
{
    return consumer->kernel_events ? kernel_events_watch(consumer->kernel_events, pid, only) : NULL;
}

void consumer_note_live(struct consumer *consumer, uint64_t now_ns)
{
    if (consumer->kernel_events)
        kernel_events_note_live(consumer->kernel_events, now_ns);
}

uint64_t consumer_flush(struct consumer *consumer, bool is_snapshot)
{
    HOLD_LOCK(&consumer->lock);
    push_job(consumer,
             (struct consumer_job){JOB_FLUSH, .sweep = is_snapshot ? SWEEP_SNAPSHOT : SWEEP_ALL});
    return consumer->jobs_given;
}

bool consumer_has_done(struct consumer *consumer, uint64_t job)
{
    HOLD_LOCK(&consumer->lock);
    return consumer->jobs_done >= job;
}

bool consumer_take_snapshot_note(struct consumer *consumer, struct snapshot_note *note)
{
    HOLD_LOCK(&consumer->lock);
    struct snapshot_notes *notes = &consumer->snapshot_notes;
    if (!notes->count)
        return false;
    *note = notes->items[0];
    memmove(notes->items, notes->items + 1, --notes->count * sizeof *note);
    return true;
}

struct event_totals consumer_totals(struct consumer *consumer)
{
    HOLD_LOCK(&consumer->lock);
    return consumer->totals;
}

const struct error *consumer_sink_error(struct consumer *consumer)
{
    HOLD_LOCK(&consumer->lock);
    return consumer->sink_error;
}

static void read_processor_time(struct consumer *consumer)
{
    // All of graft may have been stopped for the rest of a longer gap.
    const uint64_t longest_gap_ns = 200 * NS_PER_MS;
    struct timespec used = {0};
    clock_gettime(consumer->processor_clock, &used);
    uint64_t used_ns = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
    uint64_t now_ns = clock_now_ns(), gap_ns = now_ns - consumer->read_ns;
    consumer->idle_ns += gap_ns < longest_gap_ns ? gap_ns : longest_gap_ns;
    if (used_ns != consumer->processor_ns)
        consumer->idle_ns = 0;
    consumer->processor_ns = used_ns;
    consumer->read_ns = now_ns;
}

// A consumer with nothing to do still polls, and one whose output is only slow is woken for each
// piece that its reader takes.
bool consumer_is_blocked(struct consumer *consumer)
{
    if (!consumer->is_running)
        return false;
    read_processor_time(consumer);
    return consumer->idle_ns > CONSUMER_BLOCKED_S * (uint64_t)NS_PER_S;
}

bool consumer_is_polling(struct consumer *consumer)
{
    enum { LONG_TURN_NS = 10 * NS_PER_MS };
    HOLD_LOCK(&consumer->lock);
    return clock_now_ns() - consumer->turn_ns < LONG_TURN_NS;
}

bool consumer_is_busy(struct consumer *consumer)
{
    read_processor_time(consumer);
    bool has_run = consumer->processor_ns != consumer->busy_processor_ns;
    consumer->busy_processor_ns = consumer->processor_ns;
    return has_run && !consumer_is_polling(consumer);
}
