#include "inject/go_pause.h"

#include "base/clock.h"
#include "process/memory.h"

enum { PATIENCE_S = 2 };

static bool is_in_tail(const struct go_preemption *preemption, uint64_t address)
{
    return address >= preemption->tail && address < preemption->end;
}

static bool is_resuming(const struct pause *pause, const struct position *position,
                        const struct loaded *loaded)
{
    const struct go_preemption *preemption = &loaded->object->resume_hook.preemption;
    uint64_t address = position->pc - loaded->bias, marks[GO_PREEMPTION_MARKS];
    if (!preemption->tail || image_bytes(loaded->object->image, address, 1))
        return is_in_tail(preemption, address);
    // The hook of an earlier plan or session does not know the new windows.
    if (error_discard(memory_read(pause->memory_fd, go_preemption_mark_addr(position->sp), marks,
                                  sizeof marks)))
        return false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (is_in_tail(preemption, marks[i] - loaded->bias))
            return true;
    return false;
}

static bool is_faulting(const struct pause *pause, const struct position *position,
                        const struct loaded *loaded)
{
    size_t offset;
    return patch_set_moved(loaded->object->patches, position->pc - loaded->bias, &offset) &&
           pause_may_have_faulted(pause, position);
}

// NULL if there is none.
static const struct position *find_obstacle(const struct pause *pause,
                                            const struct loadout *loadout)
{
    vec_each (loaded, loadout) {
        if (!loaded->is_prepared || !image_facts(loaded->object->image)->is_go)
            continue;
        vec_each (position, &pause->positions)
            if ((is_resuming(pause, position, loaded) || is_faulting(pause, position, loaded)) &&
                !pause_is_stale(pause, position))
                return position;
    }
    return NULL;
}

struct error *go_pause_begin(struct pause *pause, const struct target *target,
                             const struct loadout *loadout)
{
    for (uint64_t deadline_ns = clock_now_ns() + PATIENCE_S * (uint64_t)NS_PER_S;;) {
        TRY(pause_begin(pause, target->pid, target->memory_fd, &target->maps));
        const struct position *obstacle = find_obstacle(pause, loadout);
        if (!obstacle)
            return NULL;
        if (clock_now_ns() > deadline_ns)
            return error_hint(
                error_new("in %d s there was no moment at which its Go code could change safely: "
                          "thread %d was last handling a signal or a preemption at %#lx",
                          PATIENCE_S, pause->threads.items[obstacle->thread].tid,
                          (unsigned long)obstacle->pc),
                "try again, trace fewer functions, or start the program under graft");
        pause_end(pause);
        clock_sleep_ns(NS_PER_MS);
    }
}
