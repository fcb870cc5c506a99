#include "agent/detour.h"

#include <linux/signal.h>

// The tracer describes no more than this of the first thread's stack.
enum { MOST_OWN_STACK_BYTES = 128 << 20 };

// It lies in some frame, or among the thread's variables, and what is called from there lies below.
static void leave_out(struct lane *lane, const stack_t *alternate)
{
    uint64_t start = (uint64_t)alternate->ss_sp;
    if (!(alternate->ss_flags & SS_DISABLE) && start < lane->own_stack_end &&
        start + alternate->ss_size > lane->own_stack_start)
        lane->own_stack_end = start;
}

// A stack that can't be found stays empty. Signals must be held.
static void find_own_stack(const struct agent *agent, struct lane *lane)
{
    if (lane->own_stack_start)
        return;
    struct range own = {0};
    if (!cpu_find_thread_stack(MOST_OWN_STACK_BYTES, &own.start, &own.end) &&
        (int32_t)lane->key == lane->vpid)
        own = agent->settings.main_stack;
    stack_t alternate = {0};
    lane->own_stack_start = UINT64_MAX;
    if (!own.start || own.end - own.start >= MOST_OWN_STACK_BYTES ||
        !guest_may(agent, CALL_SURVEY_THREADS) ||
        cpu_syscall(SYS_sigaltstack, 0, (long)&alternate, 0, 0, 0, 0) < 0)
        return;
    lane->own_stack_bytes = (uint32_t)(own.end - own.start);
    lane->own_stack_start = own.start;
    lane->own_stack_end = own.end;
    leave_out(lane, &alternate);
}

void detour_note_alternate_stack(const struct agent *agent, struct lane *lane, uint64_t argument)
{
    uint64_t mask;
    guest_hold_signals(&mask);
    find_own_stack(agent, lane);
    stack_t alternate = {0};
    if (guest_read(agent, (int32_t)lane->key, &alternate, argument, sizeof alternate))
        leave_out(lane, &alternate);
    else
        lane->own_stack_end = 0;
    guest_release_signals(&mask);
}

bool detour_begin_slowly(struct detour *detour, const struct agent *agent, struct lane *lane,
                         uint64_t frame)
{
    struct spare_stacks *stacks = (struct spare_stacks *)agent->side_stacks;
    if (!stacks)
        return false;
    detour->holds_signals = true;
    guest_hold_signals(&detour->mask);
    find_own_stack(agent, lane);
    unsigned means = SPARE_STACK_MAY_MAP |
                     (guest_may(agent, CALL_SURVEY_THREADS) ? SPARE_STACK_MAY_FIND_DEAD : 0);
    detour->stack = NULL;
    // This finds the thread a stack that will do for its next events, with signals open.
    if (detour_is_on_own_stack(lane, frame) && !lane->is_on_detour &&
        !agent->settings.holds_signals) {
        detour->stack =
            spare_stack_take(stacks, detour_owner(lane), detour_open_bytes(lane), means);
        if (!detour->stack || detour->stack->start > frame)
            lane->own_stack_end = 0;
    } else if (spare_stack_try(&stacks->all[lane->last_spare_stack % SPARE_STACKS],
                               detour_owner(lane), SPARE_STACK_BYTES)) {
        detour->stack = &stacks->all[lane->last_spare_stack % SPARE_STACKS];
    }
    if (!detour->stack)
        detour->stack = spare_stack_take(stacks, detour_owner(lane), SPARE_STACK_BYTES, means);
    if (!detour->stack)
        guest_release_signals(&detour->mask);
    else if (!lane->is_on_detour)
        lane->last_spare_stack = (uint16_t)(detour->stack - stacks->all);
    return detour->stack;
}
