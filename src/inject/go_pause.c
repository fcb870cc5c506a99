#include "inject/go_pause.h"

#include "base/clock.h"
#include "process/memory.h"

enum { TIMEOUT_S = 2 };

static bool is_in_tail(const struct go_preemption *preemption, uint64_t address)
{
    return address >= preemption->tail && address < preemption->end;
}

static bool is_resuming(const struct stop_all *stopped, const struct position *position,
                        const struct module *module)
{
    const struct go_preemption *preemption = &module->object->resume_hook.preemption;
    uint64_t address = position->pc - module->bias, marks[GO_PREEMPTION_MARKS];
    if (!preemption->tail || image_bytes(module->object->image, address, 1))
        return is_in_tail(preemption, address);
    // The hook of an earlier plan or session does not know the new windows.
    if (error_discard(memory_read(stopped->memory_fd, go_preemption_mark_addr(position->sp), marks,
                                  sizeof marks)))
        return false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (is_in_tail(preemption, marks[i] - module->bias))
            return true;
    return false;
}

static bool is_faulting(const struct stop_all *stopped, const struct position *position,
                        const struct module *module)
{
    size_t offset;
    return patch_set_moved(module->object->patches, position->pc - module->bias, &offset) &&
           stop_all_may_have_faulted(stopped, position);
}

// NULL if there is none.
static const struct position *find_obstacle(const struct stop_all *stopped,
                                            const struct modules *modules)
{
    vec_each (module, modules) {
        if (!module->is_prepared || !image_facts(module->object->image)->is_go)
            continue;
        vec_each (position, &stopped->positions)
            if ((is_resuming(stopped, position, module) ||
                 is_faulting(stopped, position, module)) &&
                !stop_all_is_stale(stopped, position))
                return position;
    }
    return NULL;
}

struct error *go_pause_begin(struct stop_all *stopped, const struct target *target,
                             const struct modules *modules)
{
    for (uint64_t deadline_ns = clock_now_ns() + TIMEOUT_S * (uint64_t)NS_PER_S;;) {
        TRY(stop_all_begin(stopped, target->pid, target->memory_fd, &target->maps));
        const struct position *obstacle = find_obstacle(stopped, modules);
        if (!obstacle)
            return NULL;
        if (clock_now_ns() > deadline_ns)
            return error_hint(
                error_new("in %d s there was no moment at which its Go code could change safely: "
                          "thread %d was last handling a signal or a preemption at %#lx",
                          TIMEOUT_S, stopped->threads.items[obstacle->thread].tid,
                          (unsigned long)obstacle->pc),
                "try again, trace fewer functions, or start the program under graft");
        stop_all_end(stopped);
        clock_sleep_ns(NS_PER_MS);
    }
}
