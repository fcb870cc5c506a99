#include "reader/threads.h"

#include "reader/cut_off.h"
#include "reader/goroutines.h"
#include "reader/nesting.h"

// Another thread may resume a coroutine that last ran on one that has ended. So a running process
// keeps this many of its ended threads that have open calls, the latest.
enum { MAX_ENDED_THREADS = 256 };

// An event from after the end belongs to a newcomer that has been given the same id.
static bool has_ended_by(uint64_t ended_ns, uint64_t time_ns)
{
    return ended_ns && ended_ns < time_ns;
}

// The id in the process's own namespace stands in where the outer one could not be learnt.
static uint32_t id_key(int32_t id, int32_t own_id)
{
    return (uint32_t)(id ? id : ~own_id);
}

static struct process *find_process(struct pairing *pairing, uint32_t origin,
                                    const struct thread_ids *ids, uint64_t time_ns)
{
    uint64_t key = (uint64_t)origin << 32 | id_key(ids->pid, ids->vpid);
    struct process *process = map_get(&pairing->processes_by_id, key);
    if (process && !has_ended_by(process->ended_ns, time_ns))
        return process;
    process = xcalloc(1, sizeof *process);
    *process = (struct process){.key = key, .pid = ids->pid, .first_ns = time_ns};
    map_put(&pairing->processes_by_id, key, process);
    vec_push(&pairing->processes, process);
    return process;
}

static struct thread *take_thread(struct pairing *pairing)
{
    if (pairing->spare_threads.count)
        return pairing->spare_threads.items[--pairing->spare_threads.count];
    struct thread *thread = xcalloc(1, sizeof *thread);
    // Most short threads never need more, and thousands may wait to be reused.
    thread->capacity = 2;
    thread->items = xcalloc(thread->capacity, sizeof *thread->items);
    thread->index = thread->host_index = (uint32_t)pairing->threads.count;
    vec_push(&pairing->threads, thread);
    return thread;
}

struct thread *threads_find(struct pairing *pairing, uint32_t origin, const struct thread_ids *ids,
                            uint64_t time_ns)
{
    struct process *process = find_process(pairing, origin, ids, time_ns);
    uint32_t key = id_key(ids->tid, ids->vtid);
    struct thread *thread = map_get(&process->threads_by_id, key);
    if (thread && !has_ended_by(thread->ended_ns, time_ns)) {
        if (ids->vtid) // a kernel event may lack them
            thread->ids = *ids;
        return thread;
    }
    thread = take_thread(pairing);
    thread->ids = *ids;
    thread->key = key;
    thread->process = process;
    thread->last_ns = thread->ended_ns = 0;
    vec_push(&process->threads, thread);
    map_put(&process->threads_by_id, key, thread);
    return thread;
}

// Whether no more events can come for it. One whose id is not known cannot be asked about, but
// nothing is lost with it while it has no open call.
static bool is_over(const struct thread *thread, uint64_t fed_ns)
{
    bool is_anonymous = !thread->ids.pid || !thread->ids.tid;
    return !thread->packet_count &&
           (has_ended_by(thread->ended_ns, fed_ns) || (is_anonymous && !thread->count));
}

static void release_thread(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    nesting_end_all(pairing, thread, ENDING_UNFINISHED, time_ns);
    if (map_get(&thread->process->threads_by_id, thread->key) == thread)
        map_remove(&thread->process->threads_by_id, thread->key);
    thread->process = NULL;
    vec_push(&pairing->spare_threads, thread);
}

static void release_threads(struct pairing *pairing, struct process *process, uint64_t fed_ns)
{
    size_t open_count = 0, kept = 0;
    vec_each (thread, &process->threads)
        open_count += (*thread)->count && is_over(*thread, fed_ns);
    size_t most_open = has_ended_by(process->ended_ns, fed_ns) ? 0 : MAX_ENDED_THREADS;
    vec_each (each, &process->threads) {
        struct thread *thread = *each;
        if (thread->index < PAIRING_ANCESTOR_THREADS || !is_over(thread, fed_ns) ||
            (thread->count && open_count <= most_open)) {
            process->threads.items[kept++] = thread;
            continue;
        }
        open_count -= thread->count != 0;
        release_thread(pairing, thread, fed_ns);
    }
    process->threads.count = kept;
}

static void find_ends(struct process *process, uint64_t (*find_end)(int32_t pid, int32_t tid))
{
    if (process->pid && !process->ended_ns)
        process->ended_ns = find_end(process->pid, 0);
    vec_each (each, &process->threads) {
        struct thread *thread = *each;
        if (!thread->ended_ns)
            thread->ended_ns = process->ended_ns;
        if (!thread->ended_ns && process->pid && thread->ids.tid)
            thread->ended_ns = find_end(process->pid, thread->ids.tid);
    }
}

// A running process may have no thread left that has been seen, and yet start more.
static bool is_needed(const struct process *process, uint64_t fed_ns)
{
    if (process->threads.count)
        return true;
    if (process->pid)
        return !has_ended_by(process->ended_ns, fed_ns);
    return process->parked.count || process->goroutines.count || process->has_lost;
}

static void process_free(struct process *process)
{
    stack_forget_parked(process);
    cut_off_forget(process);
    vec_fini(&process->threads);
    map_fini(&process->threads_by_id);
    map_fini(&process->goroutines);
    free(process);
}

void threads_reap(struct pairing *pairing, uint64_t fed_ns,
                  uint64_t (*find_end)(int32_t pid, int32_t tid))
{
    size_t kept = 0;
    vec_each (each, &pairing->processes) {
        struct process *process = *each;
        find_ends(process, find_end);
        release_threads(pairing, process, fed_ns);
        if (is_needed(process, fed_ns)) {
            pairing->processes.items[kept++] = process;
            continue;
        }
        goroutines_end(pairing, process, ENDING_UNFINISHED, fed_ns);
        if (map_get(&pairing->processes_by_id, process->key) == process)
            map_remove(&pairing->processes_by_id, process->key);
        process_free(process);
    }
    pairing->processes.count = kept;
}

void threads_fini(struct pairing *pairing)
{
    vec_each (thread, &pairing->threads) {
        vec_fini(*thread);
        vec_fini(&(*thread)->interrupted);
        free((*thread)->unwinding.exception);
        free(*thread);
    }
    vec_each (process, &pairing->processes)
        process_free(*process);
    vec_fini(&pairing->threads);
    vec_fini(&pairing->idle_goroutines);
    vec_fini(&pairing->spare_threads);
    vec_fini(&pairing->processes);
    map_fini(&pairing->processes_by_id);
}
