#include "reader/threads.h"

#include "reader/stack.h"

struct thread *threads_find(struct pairing *pairing, uint32_t origin, const struct thread_ids *ids,
                            uint64_t time_ns)
{
    // The own view of an id stands in where the outer one could not be learnt.
    int32_t key[] = {(int32_t)origin, ids->pid ? ids->pid : ~ids->vpid,
                     ids->tid ? ids->tid : ~ids->vtid};
    struct thread *thread = map_get_bytes(&pairing->threads_by_ids, key, sizeof key);
    if (thread) {
        if (ids->vtid) // a kernel event may lack them
            thread->ids = *ids;
        return thread;
    }
    struct process *process = map_get_bytes(&pairing->processes, key, 2 * sizeof *key);
    if (!process) {
        process = xcalloc(1, sizeof *process);
        process->first_ns = time_ns;
        map_put_bytes(&pairing->processes, key, 2 * sizeof *key, process);
    }
    thread = xcalloc(1, sizeof *thread);
    *thread =
        (struct thread){.ids = *ids, .index = (uint32_t)pairing->threads.count, .process = process};
    thread->host_index = thread->index;
    vec_push(&process->threads, thread);
    vec_push(&pairing->threads, thread);
    map_put_bytes(&pairing->threads_by_ids, key, sizeof key, thread);
    return thread;
}

void threads_fini(struct pairing *pairing)
{
    vec_each (thread, &pairing->threads) {
        vec_fini(*thread);
        free((*thread)->unwinding.exception);
        free(*thread);
    }
    map_each (entry, &pairing->processes) {
        struct process *process = entry->value;
        stack_forget_parked(process);
        vec_fini(&process->threads);
        map_fini(&process->goroutines);
        free(process);
    }
    vec_fini(&pairing->threads);
    vec_fini(&pairing->idle_goroutines);
    map_fini(&pairing->threads_by_ids);
    map_fini(&pairing->processes);
}
