#include "agent/detour.h"

#include <linux/signal.h>

// The tracer describes no more than this of the first thread's stack.
enum { MOST_OWN_STACK_BYTES = 128 << 20 };

// It lies in some frame, or among the thread's variables, and what is called from there lies below.
static void leave_out(struct thread_buffer *thread_buffer, const stack_t *alternate)
{
    uint64_t start = (uint64_t)alternate->ss_sp;
    if (!(alternate->ss_flags & SS_DISABLE) && start < thread_buffer->own_stack_end &&
        start + alternate->ss_size > thread_buffer->own_stack_start)
        thread_buffer->own_stack_end = start;
}

// A stack that can't be found stays empty. Signals must be held.
static void find_own_stack(const struct agent *agent, struct thread_buffer *thread_buffer)
{
    if (thread_buffer->own_stack_start)
        return;
    struct range own = {0};
    if (!cpu_find_thread_stack(MOST_OWN_STACK_BYTES, &own.start, &own.end) &&
        (int32_t)thread_buffer->key == thread_buffer->vpid)
        own = agent->settings.main_stack;
    stack_t alternate = {0};
    thread_buffer->own_stack_start = UINT64_MAX;
    if (!own.start || own.end - own.start >= MOST_OWN_STACK_BYTES ||
        !runtime_may(agent, CALL_SURVEY_THREADS) ||
        cpu_syscall(SYS_sigaltstack, 0, (long)&alternate, 0, 0, 0, 0) < 0)
        return;
    thread_buffer->own_stack_bytes = (uint32_t)(own.end - own.start);
    thread_buffer->own_stack_start = own.start;
    thread_buffer->own_stack_end = own.end;
    leave_out(thread_buffer, &alternate);
}

void detour_note_alternate_stack(const struct agent *agent, struct thread_buffer *thread_buffer,
                                 uint64_t argument)
{
    uint64_t mask;
    runtime_hold_signals(&mask);
    find_own_stack(agent, thread_buffer);
    stack_t alternate = {0};
    if (runtime_read(agent, (int32_t)thread_buffer->key, &alternate, argument, sizeof alternate))
        leave_out(thread_buffer, &alternate);
    else
        thread_buffer->own_stack_end = 0;
    runtime_release_signals(&mask);
}

bool detour_begin_slowly(struct detour *detour, const struct agent *agent,
                         struct thread_buffer *thread_buffer, uint64_t frame)
{
    struct spare_stacks *stacks = (struct spare_stacks *)agent->side_stacks;
    if (!stacks)
        return false;
    detour->holds_signals = true;
    runtime_hold_signals(&detour->mask);
    find_own_stack(agent, thread_buffer);
    unsigned means = SPARE_STACK_MAY_MAP |
                     (runtime_may(agent, CALL_SURVEY_THREADS) ? SPARE_STACK_MAY_FIND_DEAD : 0);
    detour->stack = NULL;
    // This finds the thread a stack that will do for its next events, with signals open.
    if (detour_is_on_own_stack(thread_buffer, frame) && !thread_buffer->is_on_detour &&
        !agent->settings.holds_signals) {
        detour->stack = spare_stack_take(stacks, detour_owner(thread_buffer),
                                         detour_open_bytes(thread_buffer), means);
        if (!detour->stack || detour->stack->start > frame)
            thread_buffer->own_stack_end = 0;
    } else if (spare_stack_try(&stacks->all[thread_buffer->last_spare_stack % SPARE_STACKS],
                               detour_owner(thread_buffer), SPARE_STACK_BYTES)) {
        detour->stack = &stacks->all[thread_buffer->last_spare_stack % SPARE_STACKS];
    }
    if (!detour->stack)
        detour->stack =
            spare_stack_take(stacks, detour_owner(thread_buffer), SPARE_STACK_BYTES, means);
    if (!detour->stack)
        runtime_release_signals(&detour->mask);
    else if (!thread_buffer->is_on_detour)
        thread_buffer->last_spare_stack = (uint16_t)(detour->stack - stacks->all);
    return detour->stack;
}
