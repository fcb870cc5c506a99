#include "consumer/kernel_events.h"

#include "base/clock.h"
#include "base/lock.h"
#include "process/proc.h"

#include <errno.h>
#include <string.h>

// A record is in its buffer by then, whichever processor wrote it.
enum { SETTLED_NS = 2 * NS_PER_MS, PASSES = 2 };

// Consecutive events of one thread, or with none a loss.
struct kernel_run {
    pid_t pid, tid;
    size_t count;
    uint64_t lost;
};

struct kernel_events {
    struct kernel_receiver receiver;
    uint64_t slower_than_ns;
    bool keeps_failed;
    bool follows_children;

    pthread_mutex_t lock; // for the next four
    struct kernel *kernel;
    struct map watched_pids;
    bool has_foreign_process;
    uint64_t live_ns;

    // The consumer's own. Events wait here between the kernel's delivery and the sink.
    vec(struct kernel_run) runs;
    vec(struct kernel_event) delivered;
    struct map threads; // a tid -> struct seen_thread
    size_t threads_at_last_purge;
};

struct seen_thread {
    struct thread_ids ids;
    uint64_t last_ns;
};

static bool is_wanted(const struct kernel_events *self, const struct kernel_event *event)
{
    return event->duration_ns >= self->slower_than_ns &&
           (!self->keeps_failed || event->has_failed || event->class->kind != EVENT_SYSCALL) &&
           (event->class->kind != EVENT_OFF_CPU ||
            (self->live_ns && event->time_ns >= self->live_ns));
}

static void take_events(struct kernel_receiver *receiver, pid_t pid, pid_t tid,
                        const struct kernel_event *events, size_t count)
{
    struct kernel_events *self = (struct kernel_events *)receiver;
    if (!self->follows_children && !map_get(&self->watched_pids, (uint64_t)pid))
        return;
    size_t known = self->delivered.count;
    for (const struct kernel_event *event = events; event < events + count; event++)
        if (is_wanted(self, event))
            vec_push(&self->delivered, *event);
    if (self->delivered.count > known)
        vec_push(&self->runs, (struct kernel_run){pid, tid, self->delivered.count - known, 0});
}

static void take_loss(struct kernel_receiver *receiver, uint64_t count)
{
    vec_push(&((struct kernel_events *)receiver)->runs, (struct kernel_run){.lost = count});
}

static struct seen_thread *meet(struct kernel_events *self, const struct kernel_run *run,
                                bool may_be_foreign)
{
    pid_t pid = run->pid, tid = run->tid;
    struct seen_thread *thread = map_get(&self->threads, (uint64_t)tid);
    struct proc_status status;
    if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        map_put(&self->threads, (uint64_t)tid, thread);
    }
    if (thread->ids.pid != pid && !error_discard(proc_status(tid, &status)))
        thread->ids = (struct thread_ids){pid, tid, status.vpid, status.vtid};
    else if (thread->ids.pid != pid)
        thread->ids =
            (struct thread_ids){pid, tid, may_be_foreign ? 0 : pid, may_be_foreign ? 0 : tid};
    return thread;
}

static void pack_events(struct packetizer *packetizer, const struct thread_predicate *filter,
                        struct seen_thread *thread, const struct kernel_event *events, size_t count)
{
    bool is_enabled = true;
    packetizer_begin(packetizer, thread->ids, thread->last_ns);
    for (const struct kernel_event *event = events; event < events + count; event++) {
        if (filter && (event == events || strcmp(event->thread_name, event[-1].thread_name) != 0))
            is_enabled = filter->admits(filter, thread->ids, event->thread_name);
        if (is_enabled)
            packetizer_add_kernel(packetizer, event->class, event->time_ns, event->payload,
                                  event->size);
    }
    thread->last_ns = packetizer_end(packetizer);
}

static void pack_loss(struct packetizer *packetizer, uint64_t count)
{
    packetizer_begin(packetizer, (struct thread_ids){0}, 0);
    packetizer->packet.is_kernel = true;
    packetizer_add_loss(packetizer, count);
    packetizer_end(packetizer);
}

static void forget_dead_threads(struct kernel_events *self)
{
    enum { FEW = 256 };
    if (self->threads.count < 2 * self->threads_at_last_purge + FEW)
        return;
    scoped_vec vec(uint64_t) dead = {0};
    map_each (entry, &self->threads) {
        const struct seen_thread *thread = entry->value;
        if (!proc_thread_exists(thread->ids.pid, thread->ids.tid))
            vec_push(&dead, entry->number);
    }
    vec_each (tid, &dead)
        free(map_remove(&self->threads, *tid));
    self->threads_at_last_purge = self->threads.count;
}

void kernel_events_sweep(struct kernel_events *events, struct packetizer *packetizer,
                         const struct thread_predicate *filter, enum sweep sweep)
{
    bool may_be_foreign;
    {
        HOLD_LOCK(&events->lock);
        if (sweep == SWEEP_FULL_BUFFERS) {
            kernel_collect(events->kernel);
            return;
        }
        kernel_deliver(events->kernel,
                       sweep == SWEEP_LAST ? UINT64_MAX : clock_now_ns() - SETTLED_NS,
                       &events->receiver);
        may_be_foreign = events->has_foreign_process;
    }
    size_t first = 0;
    vec_each (run, &events->runs) {
        if (run->count)
            pack_events(packetizer, filter, meet(events, run, may_be_foreign),
                        events->delivered.items + first, run->count);
        else
            pack_loss(packetizer, run->lost);
        first += run->count;
    }
    events->runs.count = events->delivered.count = 0;
    forget_dead_threads(events);
}

struct error *kernel_events_new(const struct kernel_request *request, bool follows_children,
                                struct kernel_events **events)
{
    struct kernel *kernel = NULL;
    TRY(kernel_new(request, &kernel));
    *events = xcalloc(1, sizeof **events);
    **events = (struct kernel_events){.receiver = {take_events, take_loss},
                                      .slower_than_ns = request->slower_than_ns,
                                      .keeps_failed = request->keeps_failed,
                                      .follows_children = follows_children,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .kernel = kernel};
    return NULL;
}

void kernel_events_free(struct kernel_events *events)
{
    kernel_free(events->kernel);
    map_each (entry, &events->threads)
        free(entry->value);
    map_fini(&events->threads);
    map_fini(&events->watched_pids);
    vec_fini(&events->runs);
    vec_fini(&events->delivered);
    free(events);
}

void kernel_events_note_live(struct kernel_events *events, uint64_t now_ns)
{
    HOLD_LOCK(&events->lock);
    events->live_ns = now_ns;
}

struct error *kernel_events_watch(struct kernel_events *events, pid_t pid,
                                  const struct thread_predicate *only)
{
    HOLD_LOCK(&events->lock);
    map_put(&events->watched_pids, (uint64_t)pid, events);
    events->has_foreign_process |= proc_pid_namespace(pid) != proc_pid_namespace(0);
    // A second look finds the threads that were started meanwhile.
    scoped_map seen = {0};
    scoped_vec struct pids tids = {0};
    for (int pass = 0; pass < PASSES; pass++) {
        proc_list_threads(pid, &tids);
        vec_each (tid, &tids) {
            struct proc_status status;
            if (map_get(&seen, (uint64_t)*tid) || error_discard(proc_status(*tid, &status)) ||
                (only &&
                 !only->admits(only, (struct thread_ids){.pid = pid, .tid = *tid}, status.name)))
                continue;
            map_put(&seen, (uint64_t)*tid, events);
            scoped(error) error = kernel_watch(events->kernel, *tid, status.name, !only);
            if (error && error->os_code != ESRCH)
                return take(error);
        }
    }
    return NULL;
}
