#include "consumer/consumer.h"

#include "arch/host.h"
#include "base/clock.h"
#include "base/lock.h"
#include "consumer/loop.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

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
    loop_free_jobs(&consumer->jobs);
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

struct error *consumer_start(struct consumer *consumer)
{
    int cause = pthread_create(&consumer->thread, NULL, loop_run, consumer);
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
