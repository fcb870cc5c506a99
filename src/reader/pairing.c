#include "reader/pairing.h"

#include "event/goroutine.h"
#include "reader/stack.h"
#include "reader/tail_log.h"

#include <string.h>

enum { MAX_LINKS = 64 }; // tail calls that nest; any more in one frame are folded

#define HOT static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline))

struct thread *pairing_thread(struct pairing *pairing, uint32_t origin,
                              const struct thread_ids *ids, uint64_t time_ns)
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

// The thread is now at `frame`, outside the calls above `height`.
static void leave_above(struct pairing *pairing, struct thread *thread, size_t height,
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
        leave_above(pairing, thread, thread->unwinding.height, 0, time_ns);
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

HOT bool is_plainly_inside(const struct thread *thread, uint64_t frame)
{
    return !thread->count || (!vec_last(thread)->run_start && !thread->unwinding.last_number &&
                              vec_last(thread)->frame - frame - 1 < STACK_FAR_BYTES);
}

COLD void make_room(struct pairing *pairing, struct thread *thread, uint64_t frame,
                    uint64_t time_ns)
{
    notice_landing(pairing, thread, frame, time_ns);
    size_t height = stack_find(thread, frame);
    if (height)
        height -= (size_t)thread->items[height - 1].links + 1;
    else
        height = height_at(pairing, thread, frame);
    leave_above(pairing, thread, height, frame, time_ns);
    limit_runs(pairing, thread, time_ns);
}

// A probe, or an entry that takes no frame, may share its frame with an open call.
COLD void pass_by(struct pairing *pairing, struct thread *thread, uint64_t frame, uint64_t time_ns)
{
    if (frame && !is_plainly_inside(thread, frame)) {
        notice_landing(pairing, thread, frame, time_ns);
        leave_above(pairing, thread, height_at(pairing, thread, frame), frame, time_ns);
    }
    thread->last_ns = time_ns;
}

HOT struct call *push_call(struct thread *thread, uint64_t frame, const struct known_class *class,
                           uint64_t number, uint64_t time_ns)
{
    struct call *call = stack_push(thread, frame);
    call->number = number;
    call->class = class;
    call->entry_ns = call->opened_ns = thread->last_ns = time_ns;
    call->paused_ns = call->child_ns = 0;
    call->arguments = NULL;
    call->folded = NULL;
    call->links = 0;
    call->origin = ORIGIN_ENTERED;
    call->is_unwound = call->was_folded = false;
    return call;
}

HOT void tell_open(struct pairing *pairing, struct thread *thread, struct call *call,
                   const struct event *entry)
{
    if (pairing->observer->ops->open)
        pairing->observer->ops->open(pairing->observer, thread, call, entry);
}

HOT void open_call(struct pairing *pairing, struct thread *thread, const struct event *entry,
                   uint64_t frame, uint16_t links)
{
    uint64_t number = ++pairing->call_count;
    struct call *call = push_call(thread, frame, entry->class, number, entry->time_ns);
    call->links = links;
    if (pairing->observer->wants_arguments)
        call->arguments = memcpy(xrealloc(NULL, entry->size + 1, 1), entry->payload, entry->size);

    struct known_class *class = (struct known_class *)entry->class;
    class->has_repeated = class->last_number;
    class->last_number = number;
    class->last_frame = frame;
    class->last_entry_ns = entry->time_ns;
    tell_open(pairing, thread, call, entry);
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

static void resume(struct pairing *pairing, struct thread *thread, uint64_t frame, uint64_t time_ns)
{
    size_t height = thread->count;
    stack_resume(thread, pairing->observer, frame, time_ns);
    for (size_t i = height; pairing->late_returns && i < thread->count; i++) {
        const struct call *call = &thread->items[i];
        call_set_add(pairing->late_returns, 2 * call->number);
        call_set_add(pairing->late_returns, 2 * call->number + call->is_unwinding_seen);
    }
}

// Makes the innermost call at `frame` the top of the stack, if the process has one.
static bool bring_to_top(struct pairing *pairing, struct thread *thread, uint64_t frame,
                         uint64_t time_ns)
{
    size_t height = stack_find(thread, frame);
    if (height) {
        leave_above(pairing, thread, height, frame, time_ns);
        return true;
    }
    if (!stack_parked(thread->process, frame))
        take_from_sibling(pairing, thread, frame, time_ns);
    if (!stack_parked(thread->process, frame))
        return false;

    make_room(pairing, thread, frame, time_ns);
    resume(pairing, thread, frame, time_ns);
    return true;
}

static void fold_top(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    struct call *top = vec_last(thread);
    tail_log_push(&top[-1].folded,
                  &(struct tail_call){top->number, top->entry_ns, top->class->index});
    stack_end(thread, pairing->observer,
              &(struct ending){ENDING_FOLDED, time_ns, time_ns, .event = NULL});
}

// The top call has the same frame.
static void open_tail_call(struct pairing *pairing, struct thread *thread,
                           const struct event *entry)
{
    if (vec_last(thread)->links == MAX_LINKS)
        fold_top(pairing, thread, entry->time_ns);
    open_call(pairing, thread, entry, vec_last(thread)->frame,
              (uint16_t)(vec_last(thread)->links + 1));
}

// For an entry that no return will pair with.
static void open_and_end(struct pairing *pairing, struct thread *thread, const struct event *entry,
                         uint64_t frame)
{
    open_call(pairing, thread, entry, frame, 0);
    enum ending_kind kind = entry->class->is_entry_only ? ENDING_UNRECORDED : ENDING_UNFINISHED;
    stack_end(thread, pairing->observer,
              &(struct ending){kind, entry->time_ns, entry->time_ns, .event = NULL});
}

COLD void enter_unusually(struct pairing *pairing, struct thread *thread,
                          const struct cursor *cursor)
{
    const struct event *entry = &cursor->event;
    uint64_t frame = cursor->header.frame, time_ns = entry->time_ns;
    if (!entry->class->is_entry_only && bring_to_top(pairing, thread, frame, time_ns)) {
        open_tail_call(pairing, thread, entry);
        return;
    }
    pass_by(pairing, thread, frame, time_ns);
    open_and_end(pairing, thread, entry, frame);
}

HOT void enter(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    uint64_t frame = cursor->header.frame;
    if (cursor->header.is_tail_call || cursor->event.class->is_entry_only) {
        enter_unusually(pairing, thread, cursor);
        return;
    }
    if (!is_plainly_inside(thread, frame))
        make_room(pairing, thread, frame, cursor->event.time_ns);
    if (thread->process->parked.count)
        stack_evict(thread, pairing->observer, frame, cursor->event.time_ns);
    open_call(pairing, thread, &cursor->event, frame, 0);
}

// Ends the top call, which shares the `real` return of the first call of its frame.
static void return_from_top(struct pairing *pairing, struct thread *thread,
                            const struct cursor *cursor)
{
    static const struct event_class no_fields = {.kind = EVENT_RETURN};
    static const struct known_class no_result = {.class = &no_fields, .kind = EVENT_RETURN};
    const struct call *call = vec_last(thread);
    const struct event *real = &cursor->event;
    struct event event = *real;
    if (call->links || real->class->kind == EVENT_JUMP) {
        event.class = call->class->return_class ? call->class->return_class : &no_result;
        event.lender = real->class;
    }
    stack_end(thread, pairing->observer,
              &(struct ending){ENDING_RETURNED, real->time_ns, real->time_ns, .event = &event,
                               .is_doubtful = cursor->header.is_tail_call});
}

static void return_from_frame(struct pairing *pairing, struct thread *thread,
                              const struct cursor *cursor)
{
    for (size_t count = (size_t)vec_last(thread)->links + 1; count; count--) {
        for (struct tail_call folded; tail_log_pop(vec_last(thread)->folded, &folded);) {
            const struct known_class *class =
                pairing->observer->registry->classes.items[folded.class_index];
            struct call *call = push_call(thread, vec_last(thread)->frame, class, folded.number,
                                          cursor->event.time_ns);
            call->entry_ns = folded.entry_ns;
            call->links = MAX_LINKS;
            call->was_folded = true;
            tell_open(pairing, thread, call, NULL);
            return_from_top(pairing, thread, cursor);
        }
        return_from_top(pairing, thread, cursor);
    }
}

// Looks for the entry of a call that returns in a process that did not make it. Nothing says which
// process is the parent, which may since have left the call and made others like it.
static void find_inherited(struct pairing *pairing, const struct thread *thread, struct call *call)
{
    enum { MAX_THREADS_SEARCHED = 64 };
    const struct traced *traced = call->class->traced;
    const struct known_class *class = traced->entry_class;
    if (!class)
        return;
    uint64_t number = class->last_frame == call->frame ? class->last_number : 0;
    uint64_t entry_ns = class->last_entry_ns;
    for (size_t i = 0; !number && i < pairing->threads.count && i < MAX_THREADS_SEARCHED; i++) {
        const struct thread *other = pairing->threads.items[i];
        size_t height = other->process == thread->process ? 0 : stack_find(other, call->frame);
        const struct call *open = height ? &other->items[height - 1] : NULL;
        if (open && open[-open->links].class->traced == traced) {
            number = open[-open->links].number;
            entry_ns = open[-open->links].entry_ns;
        }
    }
    if (number && entry_ns <= thread->process->first_ns) {
        call->number = number;
        call->entry_ns = entry_ns;
        call->origin = class->has_repeated ? ORIGIN_GUESSED : ORIGIN_INHERITED;
    }
}

static void return_without_entry(struct pairing *pairing, struct thread *thread,
                                 const struct cursor *cursor)
{
    const struct event *event = &cursor->event;
    struct call *call = push_call(thread, cursor->header.frame, event->class, 0, event->time_ns);
    call->origin = ORIGIN_UNKNOWN;
    if (!thread->process->has_lost && !thread->goroutine && !cursor->header.is_tail_call)
        find_inherited(pairing, thread, call);
    if (!call->number)
        call->number = ++pairing->call_count;
    tell_open(pairing, thread, call, NULL);
    return_from_top(pairing, thread, cursor);
}

COLD void return_unusually(struct pairing *pairing, struct thread *thread,
                           const struct cursor *cursor)
{
    const struct event *event = &cursor->event;
    uint64_t frame = cursor->header.frame;
    if (bring_to_top(pairing, thread, frame, event->time_ns)) {
        const struct call *top = vec_last(thread);
        if (top[-top->links].class->traced == event->class->traced) {
            thread->last_ns = event->time_ns;
            return_from_frame(pairing, thread, cursor);
            return;
        }
    }
    make_room(pairing, thread, frame, event->time_ns);
    return_without_entry(pairing, thread, cursor);
}

HOT void leave(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    const struct event *event = &cursor->event;
    const struct call *top = thread->count ? vec_last(thread) : NULL;
    if (!top || top->frame != cursor->header.frame || top->links || cursor->header.is_tail_call ||
        top->class->traced != event->class->traced) {
        return_unusually(pairing, thread, cursor);
        return;
    }
    thread->last_ns = event->time_ns;
    thread_close(thread, pairing->observer,
                 &(struct ending){ENDING_RETURNED, event->time_ns, event->time_ns, .event = event});
    if (top->arguments)
        free(top->arguments);
}

// Without its entry, nothing says which function has jumped.
static void leave_by_jump(struct pairing *pairing, struct thread *thread,
                          const struct cursor *cursor)
{
    if (!bring_to_top(pairing, thread, cursor->header.frame, cursor->event.time_ns))
        return;
    thread->last_ns = cursor->event.time_ns;
    return_from_frame(pairing, thread, cursor);
}

// An exception or a longjmp.
struct leap {
    uint64_t from, to, time_ns;
    bool is_exception;
};

// The height of the calls that the leap does not leave. A signal handler's stack may lie above the
// thread's calls, and even in the frame of one that stays.
static size_t height_after(const struct thread *thread, const struct leap *leap)
{
    uint64_t from = leap->from, to = leap->to;
    size_t height = thread->count;
    while (height &&
           thread->items[height - 1].frame - from < (to > from ? to - from : STACK_FAR_BYTES))
        height--;
    while (to < from && height && to - thread->items[height - 1].frame - 1 < STACK_FAR_BYTES)
        height--;
    return height;
}

// Notes that the leap leaves the calls above `height`.
static void start_unwinding(struct pairing *pairing, struct thread *thread, const struct leap *leap,
                            size_t height)
{
    struct unwinding *unwinding = &thread->unwinding;
    uint64_t low = leap->from - STACK_NEAR_BYTES;
    if (leap->to < leap->from && leap->to > low)
        low = leap->to;
    unwinding->last_number = pairing->call_count;
    unwinding->height = height;
    unwinding->low_frame = leap->is_exception ? 0 : low;
    unwinding->high_frame = leap->is_exception ? UINT64_MAX : leap->from;
    thread->last_ns = leap->time_ns;
}

// Adds the frames in [low, high) of the thread's calls below `height`.
static void list_open(const struct thread *thread, size_t height, uint64_t low, uint64_t high,
                      struct frames *frames)
{
    for (size_t end = height; end; end = thread->items[end - 1].run_start)
        for (size_t i = stack_first_below(thread, end, high);
             i < end && thread->items[i].frame >= low; i++)
            vec_push(frames, thread->items[i].frame);
}

// Whether a later call is open around a parked one, which shows that one to be long gone.
static bool is_stale(const struct thread *thread, const struct call *parked, uint64_t to)
{
    size_t below = thread->count ? stack_first_below(thread, thread->count, parked->frame) : 0;
    const struct call *outer = below ? &thread->items[below - 1] : NULL;
    return outer && outer->frame > parked->frame && outer->number > parked->number &&
           (outer->frame < to || outer->frame - parked->frame <= STACK_NEAR_BYTES);
}

static int compare_frames(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

// A coroutine may have resumed with no event to show it. Lists, innermost first, the frames that
// the leap passes and whose calls are parked, below `height`, or on the thread where they last ran.
static void list_resumed(const struct thread *thread, const struct leap *leap, size_t height,
                         struct frames *frames)
{
    // Between two stacks there may be those of other coroutines.
    uint64_t low = leap->from;
    uint64_t high = leap->to - low <= STACK_FAR_BYTES ? leap->to : low + STACK_NEAR_BYTES;
    stack_list_suspended(thread->process, low, high, frames);
    for (size_t i = frames->count; i--;)
        if (is_stale(thread, stack_parked(thread->process, frames->items[i]), high))
            vec_swap_remove(frames, i);
    if (leap->to > low)
        list_open(thread, height, low, high, frames);
    if (leap->to > low && !frames->count && height == thread->count)
        vec_each (sibling, &thread->process->threads)
            list_open(*sibling, (*sibling)->count, low, high, frames);
    vec_sort(frames, compare_frames);
}

// Ends the calls at `frame`, and those around them that the leap leaves too. With `is_aside` the
// calls that are open stay as they are.
static void unwind_resumed(struct pairing *pairing, struct thread *thread, const struct leap *leap,
                           uint64_t frame, bool is_aside)
{
    const struct call *parked = stack_parked(thread->process, frame);
    size_t base = is_aside ? thread->count : 0;
    if (parked ? parked->is_unwinding_seen : is_aside)
        return;
    if (is_aside)
        resume(pairing, thread, frame, leap->time_ns);
    else if (!bring_to_top(pairing, thread, frame, leap->time_ns))
        return;
    size_t height = height_after(thread, leap);
    height = height > base ? height : base;
    start_unwinding(pairing, thread, leap, height);
    leave_above(pairing, thread, height, leap->to, leap->time_ns);
    if (is_aside)
        stack_park(thread, pairing->observer, base, leap->time_ns);
}

static void unwind(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    enum { PERSONALITY_BYTES = 384 }; // more than the frame of such a routine
    struct field_walk to = {.event = &cursor->event}, type = to;
    if (!field_walk_find(&to, "to") || to.value.layout->kind != LAYOUT_ADDRESS ||
        !stored_is_present(&to.value))
        return;
    struct leap leap = {cursor->header.frame, (uint64_t)stored_integer(&to.value),
                        cursor->event.time_ns, field_walk_find(&type, "exception")};
    size_t height = height_after(thread, &leap);
    scoped_vec struct frames resumed = {0};
    list_resumed(thread, &leap, height, &resumed);
    if (height == thread->count && !resumed.count)
        return;

    bool is_named = leap.is_exception && type.value.layout->kind == LAYOUT_STRING &&
                    type.value.state == VALUE_OK;
    free(thread->unwinding.exception);
    thread->unwinding.exception =
        is_named ? xstrndup((const char *)type.value.bytes, type.value.count) : NULL;
    // The calls that a handler interrupted were not left as it began, whatever its frame suggests.
    for (size_t i = height; pairing->late_returns && leap.to < leap.from && i < thread->count; i++)
        if (thread->items[i].frame < leap.to)
            call_set_add(pairing->late_returns, 2 * thread->items[i].number);
    // Where the code that does it is traced, that has calls and returns to come.
    bool is_deferred = height < thread->count && vec_last(thread)->frame - leap.from <=
                                                     (leap.is_exception ? PERSONALITY_BYTES : 0);
    if (height < thread->count && !is_deferred) {
        start_unwinding(pairing, thread, &leap, height);
        leave_above(pairing, thread, height, leap.to, leap.time_ns);
    }
    vec_each (frame, &resumed)
        unwind_resumed(pairing, thread, &leap, *frame, is_deferred);
    if (is_deferred)
        start_unwinding(pairing, thread, &leap, height);
}

COLD void note(struct pairing *pairing, struct thread *thread, const struct cursor *cursor)
{
    enum event_kind kind = cursor->event.class->kind;
    if (kind == EVENT_PROBE)
        pass_by(pairing, thread, cursor->header.frame, cursor->event.time_ns);
    if (kind == EVENT_JUMP)
        leave_by_jump(pairing, thread, cursor);
    else if (kind == EVENT_UNWIND)
        unwind(pairing, thread, cursor);
    else if (pairing->observer->ops->note)
        pairing->observer->ops->note(pairing->observer, thread, &cursor->event);
}

static struct thread *find_goroutine(struct pairing *pairing, const struct thread *host,
                                     uint64_t id)
{
    struct thread *thread = map_get(&host->process->goroutines, id);
    if (!thread && pairing->idle_goroutines.count) {
        thread = pairing->idle_goroutines.items[--pairing->idle_goroutines.count];
    } else if (!thread) {
        thread = xcalloc(1, sizeof *thread);
        thread->index = (uint32_t)pairing->threads.count;
        vec_push(&pairing->threads, thread);
    }
    thread->ids = host->ids;
    thread->host_index = host->index;
    thread->process = host->process;
    thread->goroutine = id;
    return thread;
}

static void end_below(struct pairing *pairing, struct thread *thread, uint64_t frame,
                      const struct ending *ending)
{
    while (thread->count && vec_last(thread)->frame < frame)
        stack_end(thread, pairing->observer, ending);
}

static void step_goroutine(struct pairing *pairing, struct thread *thread,
                           const struct cursor *cursor)
{
    const struct event *event = &cursor->event;
    enum event_kind kind = event->class->kind;
    uint64_t frame = cursor->header.frame, time_ns = event->time_ns;
    struct ending lost = {ENDING_LOST, time_ns, thread->last_ns, .event = NULL};
    end_below(pairing, thread, frame, &lost);
    const struct call *top =
        thread->count && vec_last(thread)->frame == frame ? vec_last(thread) : NULL;
    thread->last_ns = time_ns;
    if (kind == EVENT_ENTRY && event->class->is_entry_only) {
        open_and_end(pairing, thread, event, frame);
    } else if (kind == EVENT_ENTRY && cursor->header.is_tail_call) {
        if (top)
            open_tail_call(pairing, thread, event);
        else
            open_and_end(pairing, thread, event, frame);
    } else if (kind == EVENT_ENTRY) {
        end_below(pairing, thread, frame + 1, &lost);
        open_call(pairing, thread, event, frame, 0);
    } else if (top &&
               (kind == EVENT_JUMP ||
                (kind == EVENT_RETURN && top[-top->links].class->traced == event->class->traced))) {
        return_from_frame(pairing, thread, cursor);
    } else if (kind == EVENT_RETURN) {
        end_below(pairing, thread, frame + 1, &lost);
        return_without_entry(pairing, thread, cursor);
    } else if (kind == EVENT_PROBE && pairing->observer->ops->note) {
        pairing->observer->ops->note(pairing->observer, thread, event);
    }
}

static void unwind_goroutine(struct pairing *pairing, struct thread *thread,
                             const struct event *event)
{
    struct field_walk to = {.event = event};
    if (!field_walk_find(&to, "to") || to.value.layout->kind != LAYOUT_ADDRESS ||
        !stored_is_present(&to.value))
        return;
    thread->last_ns = event->time_ns;
    end_below(pairing, thread, (uint64_t)stored_integer(&to.value),
              &(struct ending){ENDING_UNWOUND, event->time_ns, event->time_ns,
                               .is_unwinding_seen = true});
}

COLD void feed_go(struct pairing *pairing, struct thread *host, const struct cursor *cursor)
{
    enum event_kind kind = cursor->event.class->kind;
    uint64_t id = goroutine_read(cursor->event.payload);
    if (!id) {
        if (kind == EVENT_ENTRY)
            enter(pairing, host, cursor);
        else if (kind == EVENT_RETURN)
            leave(pairing, host, cursor);
        else
            note(pairing, host, cursor);
        return;
    }
    struct thread *thread = find_goroutine(pairing, host, id);
    bool was_listed = thread->count;
    if (kind == EVENT_UNWIND)
        unwind_goroutine(pairing, thread, &cursor->event);
    else
        step_goroutine(pairing, thread, cursor);
    if (thread->count && !was_listed)
        map_put(&host->process->goroutines, id, thread);
    if (!thread->count && was_listed)
        map_remove(&host->process->goroutines, id);
    if (!thread->count)
        vec_push(&pairing->idle_goroutines, thread);
}

bool pairing_feed(struct pairing *pairing, struct thread *thread, struct cursor *cursor,
                  uint64_t until_ns)
{
    do {
        if (cursor->event.class->route == EVENT_ENTRY)
            enter(pairing, thread, cursor);
        else if (cursor->event.class->route == EVENT_RETURN)
            leave(pairing, thread, cursor);
        else if (cursor->event.class->route == ROUTE_BY_GOROUTINE)
            feed_go(pairing, thread, cursor);
        else
            note(pairing, thread, cursor);
        if (!cursor_next(cursor))
            return false;
    } while (cursor->event.time_ns <= until_ns);
    return true;
}

static void end_all(struct pairing *pairing, struct thread *thread, enum ending_kind kind,
                    uint64_t time_ns)
{
    finish_unwinding(pairing, thread, time_ns);
    while (thread->count)
        stack_end(thread, pairing->observer,
                  &(struct ending){kind, time_ns, thread->last_ns, .event = NULL});
}

static void end_goroutines(struct pairing *pairing, struct process *process, enum ending_kind kind,
                           uint64_t time_ns)
{
    map_each (entry, &process->goroutines) {
        end_all(pairing, entry->value, kind, time_ns);
        vec_push(&pairing->idle_goroutines, entry->value);
    }
    map_fini(&process->goroutines);
}

void pairing_break(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    end_all(pairing, thread, ENDING_LOST, time_ns);
    end_goroutines(pairing, thread->process, ENDING_LOST, time_ns); // any may have run there
    stack_forget_parked(thread->process);
    thread->process->has_lost = true;
}

void pairing_give_up(struct pairing *pairing, struct thread *thread, uint64_t frame,
                     uint64_t time_ns)
{
    thread->process->has_lost = true;
    if (!stack_find(thread, frame) && !bring_to_top(pairing, thread, frame, time_ns))
        return;
    size_t height = stack_find(thread, frame);
    height -= (size_t)thread->items[height - 1].links + 1;
    while (thread->count > height)
        stack_end(thread, pairing->observer,
                  &(struct ending){ENDING_LOST, time_ns, thread->last_ns, .event = NULL});
}

void pairing_exec(struct pairing *pairing, struct thread *thread, uint64_t time_ns)
{
    vec_each (sibling, &thread->process->threads)
        end_all(pairing, *sibling, ENDING_UNFINISHED, time_ns);
    end_goroutines(pairing, thread->process, ENDING_UNFINISHED, time_ns);
    stack_forget_parked(thread->process);
}

void pairing_finish(struct pairing *pairing, uint64_t time_ns)
{
    vec_each (thread, &pairing->threads)
        end_all(pairing, *thread, ENDING_UNFINISHED, time_ns);
}

void pairing_fini(struct pairing *pairing)
{
    pairing->observer = &(struct observer){.ops = &(struct observer_ops){0}};
    pairing->foresee = NULL;
    pairing_finish(pairing, 0);
    pairing->observer = NULL;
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
