#include "consumer/kernel_events.h"

#include "base/clock.h"
#include "session/threads.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

// A record is in its buffer by then, whichever processor wrote it.
enum { SETTLED_NS = 2 * NS_PER_MS, PASSES = 2 };

struct kernel_events {
    struct kernel_receiver receiver;
    struct feed feed;
    struct session *session;
    struct kernel *kernel;
    struct map watched_pids;
    struct map threads; // a tid -> struct seen_thread
    size_t threads_at_last_purge;
    bool has_foreign_process;
};

struct seen_thread {
    struct thread_ids ids;
    uint64_t last_ns;
};

static struct seen_thread *meet(struct kernel_events *self, pid_t pid, pid_t tid)
{
    struct seen_thread *thread = map_get(&self->threads, (uint64_t)tid);
    struct proc_status status;
    if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        map_put(&self->threads, (uint64_t)tid, thread);
    }
    if (thread->ids.pid != pid && !error_discard(proc_status(tid, &status)))
        thread->ids = (struct thread_ids){pid, tid, status.vpid, status.vtid};
    else if (thread->ids.pid != pid)
        thread->ids = (struct thread_ids){pid, tid, self->has_foreign_process ? 0 : pid,
                                          self->has_foreign_process ? 0 : tid};
    return thread;
}

// Until the probes were live, it was graft that kept the thread from running.
static bool is_wanted(const struct session *session, const struct kernel_event *event)
{
    uint64_t started_ns = __atomic_load_n(&session->started_ns, __ATOMIC_RELAXED);
    return event->duration_ns >= session->options.kernel.slower_than_ns &&
           (event->class->kind != EVENT_OFF_CPU || (started_ns && event->time_ns >= started_ns));
}

static void take_events(struct kernel_receiver *receiver, pid_t pid, pid_t tid,
                        const struct kernel_event *events, size_t count)
{
    struct kernel_events *self = (struct kernel_events *)receiver;
    struct session *session = self->session;
    if (!session->options.follows_children && !map_get(&self->watched_pids, (uint64_t)pid))
        return;
    struct packetizer *packetizer = &session->consumer.packetizer;
    struct seen_thread *thread = meet(self, pid, tid);
    bool is_chosen = false;
    packetizer_begin(packetizer, thread->ids, thread->last_ns);
    for (const struct kernel_event *event = events; event < events + count; event++) {
        if (event == events || strcmp(event->thread_name, event[-1].thread_name) != 0)
            is_chosen = threads_is_chosen(session, thread->ids, event->thread_name);
        if (is_chosen && is_wanted(session, event))
            packetizer_add_kernel(packetizer, event->class, event->time_ns, event->payload,
                                  event->size);
    }
    thread->last_ns = packetizer_end(packetizer);
}

static void take_loss(struct kernel_receiver *receiver, uint64_t count)
{
    struct packetizer *packetizer =
        &((struct kernel_events *)receiver)->session->consumer.packetizer;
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

static void poll_kernel(struct feed *feed, enum sweep sweep)
{
    struct kernel_events *self =
        (struct kernel_events *)((char *)feed - offsetof(struct kernel_events, feed));
    if (sweep == SWEEP_FULL_BUFFERS) {
        kernel_collect(self->kernel);
        return;
    }
    kernel_deliver(self->kernel, sweep == SWEEP_LAST ? UINT64_MAX : clock_now_ns() - SETTLED_NS,
                   &self->receiver);
    forget_dead_threads(self);
}

struct error *kernel_events_new(struct session *session, const struct kernel_request *request,
                                struct kernel_events **feed)
{
    struct kernel *kernel = NULL;
    TRY(kernel_new(request, &kernel));
    *feed = xcalloc(1, sizeof **feed);
    **feed = (struct kernel_events){.receiver = {take_events, take_loss},
                                    .feed = {poll_kernel},
                                    .session = session,
                                    .kernel = kernel};
    vec_push(&session->consumer.feeds, &(*feed)->feed);
    return NULL;
}

void kernel_events_free(struct kernel_events *feed)
{
    kernel_free(feed->kernel);
    map_each (entry, &feed->threads)
        free(entry->value);
    map_fini(&feed->threads);
    map_fini(&feed->watched_pids);
    free(feed);
}

struct error *kernel_events_watch(struct kernel_events *feed, pid_t pid)
{
    const struct session_options *options = &feed->session->options;
    bool is_fixed =
        options->threads.tids.count && !options->threads.names.count && !options->is_steerable;
    HOLD_CONSUMER(&feed->session->consumer);
    map_put(&feed->watched_pids, (uint64_t)pid, feed);
    feed->has_foreign_process |= proc_pid_namespace(pid) != proc_pid_namespace(0);
    // A second look finds the threads that were started meanwhile.
    scoped_map seen = {0};
    scoped_vec struct pids tids = {0};
    for (int pass = 0; pass < PASSES; pass++) {
        proc_list_threads(pid, &tids);
        vec_each (tid, &tids) {
            struct proc_status status;
            if (map_get(&seen, (uint64_t)*tid) || error_discard(proc_status(*tid, &status)) ||
                (is_fixed &&
                 !threads_is_chosen(feed->session, (struct thread_ids){.pid = pid, .tid = *tid},
                                    status.name)))
                continue;
            map_put(&seen, (uint64_t)*tid, feed);
            scoped(error) error = kernel_watch(feed->kernel, *tid, status.name, !is_fixed);
            if (error && error->os_code != ESRCH)
                return take(error);
        }
    }
    return NULL;
}
