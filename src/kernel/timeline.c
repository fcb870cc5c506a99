#include "kernel/timeline.h"

#include <string.h>

struct strand {
    pid_t pid, tid;
    char name[KERNEL_NAME_BYTES];
    struct moment call, absence; // that are going on, if their time is not 0
    vec(struct kernel_event) events;
    size_t call_index;         // the place among them that is kept for `call`
    struct path_copies *paths; // the latest, until their call ends
    bool has_ended;
};

static void strand_free(struct strand *strand)
{
    vec_fini(&strand->events);
    free(strand->paths);
    free(strand);
}

void timeline_fini(struct timeline *timeline)
{
    map_each (entry, &timeline->threads)
        strand_free(entry->value);
    map_fini(&timeline->threads);
    vec_each (moment, &timeline->moments)
        free(moment->paths);
    vec_fini(&timeline->moments);
}

static struct kernel_event label(struct kernel_event event, const char *thread_name,
                                 uint64_t end_ns)
{
    memmove(event.thread_name, thread_name, sizeof event.thread_name);
    event.duration_ns = end_ns ? end_ns - event.time_ns : UINT64_MAX;
    return event;
}

static void end_call(struct strand *strand, uint64_t end_ns, uint64_t result)
{
    const struct moment *call = &strand->call;
    if (!call->time_ns)
        return;
    struct kernel_event *kept = &strand->events.items[strand->call_index];
    *kept = label(kernel_classes_syscall(call->class, call->number, call->values, strand->paths,
                                         call->time_ns, end_ns, (int64_t)result),
                  kept->thread_name, end_ns);
    strand->call.time_ns = 0;
    free(take(strand->paths));
}

static void end_absence(struct strand *strand, uint64_t end_ns)
{
    const struct moment *absence = &strand->absence;
    if (absence->time_ns)
        vec_push(&strand->events,
                 label(kernel_classes_off_cpu(absence->time_ns, end_ns, absence->values[0]),
                       strand->name, end_ns));
    strand->absence.time_ns = 0;
}

static void leave_unfinished(struct strand *strand)
{
    end_call(strand, 0, 0);
    end_absence(strand, 0);
}

// A thread that is watched twice reports each moment twice, and the second changes nothing.
static void apply(struct strand *strand, const struct moment *moment)
{
    bool is_repeat = strand->call.time_ns && strand->call.number == moment->number &&
                     memcmp(strand->call.values, moment->values, sizeof moment->values) == 0;
    if (moment->kind == MOMENT_ENTER && !is_repeat) {
        leave_unfinished(strand);
        strand->call = *moment;
        strand->call_index = strand->events.count;
        vec_push(&strand->events, label((struct kernel_event){0}, strand->name, 0));
    } else if (moment->kind == MOMENT_PATHS) {
        free(strand->paths);
        strand->paths = moment->paths;
    } else if (moment->kind == MOMENT_EXIT) {
        end_call(strand, strand->call.number == moment->number ? moment->time_ns : 0,
                 moment->values[0]);
    } else if (moment->kind == MOMENT_OFF) {
        strand->absence = *moment;
    } else if (moment->kind == MOMENT_ON) {
        end_absence(strand, moment->time_ns);
    } else if (moment->kind == MOMENT_NAME) {
        memcpy(strand->name, moment->values, sizeof strand->name - 1);
    } else if (moment->kind == MOMENT_END_OF_THREAD) {
        leave_unfinished(strand);
    }
    strand->has_ended = moment->kind == MOMENT_END_OF_THREAD;
}

static struct strand *strand_of(struct timeline *timeline, const struct moment *moment)
{
    struct strand *strand = map_get(&timeline->threads, (uint64_t)moment->tid);
    if (!strand) {
        strand = xcalloc(1, sizeof *strand);
        map_put(&timeline->threads, (uint64_t)moment->tid, strand);
    }
    strand->pid = moment->pid;
    strand->tid = moment->tid;
    return strand;
}

// What follows the start of a system call waits for its end.
static void hand_over(struct strand *strand, struct kernel_receiver *receiver)
{
    size_t count = strand->call.time_ns ? strand->call_index : strand->events.count;
    if (!count)
        return;
    receiver->receive(receiver, strand->pid, strand->tid, strand->events.items, count);
    strand->events.count -= count;
    memmove(strand->events.items, strand->events.items + count,
            strand->events.count * sizeof *strand->events.items);
    strand->call_index = 0;
}

static int compare_moments(const void *a, const void *b)
{
    const struct moment *first = a, *second = b;
    return first->time_ns != second->time_ns ? COMPARE(first->time_ns, second->time_ns)
                                             : COMPARE(first->kind, second->kind);
}

static size_t apply_until(struct timeline *timeline, uint64_t until_ns,
                          struct kernel_receiver *receiver)
{
    size_t count = 0;
    for (; count < timeline->moments.count && timeline->moments.items[count].time_ns < until_ns;
         count++) {
        const struct moment *moment = &timeline->moments.items[count];
        const struct strand *parent =
            moment->kind == MOMENT_BIRTH ? map_get(&timeline->threads, moment->values[0]) : NULL;
        if (parent)
            memcpy(strand_of(timeline, moment)->name, parent->name, sizeof parent->name);
        if (moment->kind != MOMENT_LOSS) {
            apply(strand_of(timeline, moment), moment);
            continue;
        }
        // The next end to come may belong to another start.
        receiver->lose(receiver, moment->values[0]);
        map_each (entry, &timeline->threads)
            leave_unfinished(entry->value);
    }
    return count;
}

void timeline_deliver(struct timeline *timeline, uint64_t until_ns,
                      struct kernel_receiver *receiver)
{
    vec_sort(&timeline->moments, compare_moments);
    size_t count = apply_until(timeline, until_ns, receiver);
    timeline->moments.count -= count;
    if (count)
        memmove(timeline->moments.items, timeline->moments.items + count,
                timeline->moments.count * sizeof(struct moment));

    scoped_vec vec(uint64_t) ended = {0};
    map_each (entry, &timeline->threads) {
        struct strand *strand = entry->value;
        if (until_ns == UINT64_MAX)
            leave_unfinished(strand);
        hand_over(strand, receiver);
        if (strand->has_ended)
            vec_push(&ended, entry->number);
    }
    vec_each (tid, &ended)
        strand_free(map_remove(&timeline->threads, *tid));
}
