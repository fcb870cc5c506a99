#include "reader/nesting.h"

#include "reader/cut_off.h"

static const struct call_set *foreseen(struct pairing *pairing)
{
    if (!pairing->foreseen && pairing->foresee)
        pairing->foreseen = pairing->foresee(pairing->foresee_context);
    return pairing->foreseen;
}

static bool goes_on_later(struct pairing *pairing, const struct call *call, bool after_unwinding)
{
    return foreseen(pairing) && call_set_has(pairing->foreseen, 2 * call->number + after_unwinding);
}

// How far below a frame that is surely live a call that never goes on counts as unwound.
static uint64_t sure_reach(struct pairing *pairing)
{
    bool has_one_stack = foreseen(pairing) && call_set_is_empty(pairing->foreseen);
    return has_one_stack ? STACK_FAR_BYTES : STACK_NEAR_BYTES;
}

void nesting_leave_above(struct pairing *pairing, struct thread *thread, size_t height,
                         uint64_t frame, uint64_t time_ns)
{
    for (size_t i = height; i < thread->count; i++) {
        struct call *call = &thread->items[i];
        bool is_inside_unwound = i > height && call[-1].is_unwound;
        if (call->links)
            call->is_unwound = is_inside_unwound;
        else if (call->frame == frame)
            call->is_unwound = true;
        else if (stack_is_unwinding(thread, i))
            call->is_unwound = !goes_on_later(pairing, call, true);
        else if (goes_on_later(pairing, call, false))
            call->is_unwound = false;
        else
            call->is_unwound = frame - call->frame <= sure_reach(pairing) ||
                               (is_inside_unwound && (call->run_start != i || pairing->foreseen));
    }
    stack_park(thread, pairing->observer, height, time_ns);
    if (height <= thread->unwinding.height)
        thread->unwinding.last_number = 0;
}

static void finish_unwinding(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    if (thread->count && stack_is_unwinding(thread, thread->count - 1))
        nesting_leave_above(pairing, thread, thread->unwinding.height, 0, time_ns);
    thread->unwinding.last_number = 0;
}

// A longjmp may land below its own frame, where later calls would seem to be inside it.
static void notice_landing(struct pairing *pairing, struct thread *thread, uint64_t frame,
                           uint64_t time_ns)
{
    if (frame < thread->unwinding.low_frame || frame > thread->unwinding.high_frame)
        finish_unwinding(pairing, thread, time_ns);
}

// The height of the stack that code running at `frame` is inside of.
static size_t height_at(struct pairing *pairing, const struct thread *thread, uint64_t frame)
{
    for (size_t end = thread->count; end; end = thread->items[end - 1].run_start) {
        size_t below = stack_first_below(thread, end, frame);
        const struct call *call = &thread->items[below < end ? below : end - 1];
        if (below == end) {
            if (call->frame - frame <= STACK_NEAR_BYTES)
                return end;
        } else if (frame - call->frame <= STACK_NEAR_BYTES ||
                   (below > call->run_start && frame - call->frame <= sure_reach(pairing))) {
            return goes_on_later(pairing, call, false) ? thread->count : below;
        }
    }
    return thread->count;
}

// Runs pile up where coroutines switch straight to one another, and each makes searches longer.
static void limit_runs(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    while (thread->count && vec_last(thread)->run_number >= STACK_MAX_RUNS)
        stack_park(thread, pairing->observer, vec_last(thread)->run_start, time_ns);
}

void nesting_make_room(struct pairing *pairing, struct thread *thread, uint64_t frame,
                       uint64_t time_ns)
{
    notice_landing(pairing, thread, frame, time_ns);
    size_t height = stack_find(thread, frame);
    if (height)
        height -= (size_t)thread->items[height - 1].links + 1;
    else
        height = height_at(pairing, thread, frame);
    nesting_leave_above(pairing, thread, height, frame, time_ns);
    limit_runs(pairing, thread, time_ns);
}

void nesting_pass_by(struct pairing *pairing, struct thread *thread, uint64_t frame,
                     uint64_t time_ns)
{
    if (frame && !nesting_is_plainly_inside(thread, frame)) {
        notice_landing(pairing, thread, frame, time_ns);
        nesting_leave_above(pairing, thread, height_at(pairing, thread, frame), frame, time_ns);
    }
    thread->last_ns = time_ns;
}

// Takes the calls at `frame` off the stack of another thread, where a coroutine last ran.
static void take_from_sibling(struct pairing *pairing, struct thread *thread, uint64_t frame,
                              uint64_t time_ns)
{
    struct thread *holder = NULL;
    const struct call *latest = NULL;
    vec_each (sibling, &thread->process->threads) {
        size_t height = stack_find(*sibling, frame);
        if (height && (!latest || (*sibling)->items[height - 1].number > latest->number)) {
            holder = *sibling;
            latest = &holder->items[height - 1];
        }
    }
    if (holder)
        stack_park(holder, pairing->observer, latest->run_start, time_ns);
}

void nesting_resume(struct pairing *pairing, struct thread *thread, uint64_t frame,
                    uint64_t time_ns)
{
    size_t height = thread->count;
    stack_resume(thread, pairing->observer, frame, time_ns);
    for (size_t i = height; pairing->late_returns && i < thread->count; i++) {
        const struct call *call = &thread->items[i];
        call_set_add(pairing->late_returns, 2 * call->number);
        call_set_add(pairing->late_returns, 2 * call->number + call->is_unwinding_seen);
    }
}

bool nesting_bring_to_top(struct pairing *pairing, struct thread *thread, uint64_t frame,
                          uint64_t time_ns)
{
    size_t height = stack_find(thread, frame);
    if (height) {
        nesting_leave_above(pairing, thread, height, frame, time_ns);
        return true;
    }
    if (!stack_parked(thread->process, frame))
        take_from_sibling(pairing, thread, frame, time_ns);
    if (!stack_parked(thread->process, frame))
        return false;

    nesting_make_room(pairing, thread, frame, time_ns);
    nesting_resume(pairing, thread, frame, time_ns);
    return true;
}

void nesting_end_all(struct pairing *pairing, struct thread *thread, enum ending_kind kind,
                     uint64_t time_ns)
{
    finish_unwinding(pairing, thread, time_ns);
    while (thread->interrupted.count)
        stack_reopen(thread, pairing->observer,
                     &thread->interrupted.items[--thread->interrupted.count], thread->last_ns, 0);
    while (thread->count && kind == ENDING_LOST)
        cut_off_close(thread, pairing->observer, time_ns);
    while (thread->count)
        stack_end(thread, pairing->observer,
                  &(struct ending){kind, time_ns, thread->last_ns, .event = NULL});
}
