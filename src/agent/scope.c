#include "agent/scope.h"

#include "agent/scope_thread.h"
#include "agent/thread.h"

// A member of `scope_thread.calls` has one of these in its low bits. Each is a single word, so a
// signal handler may interrupt any change.
enum call_stack {
    ON_OWN_STACK,
    ON_SIGNAL_STACK,
    ON_COROUTINE_STACK,
    // It seems to have ended unseen, and opens nothing. The thread stays in its inside count, so
    // that a return would be noticed.
    SEEMS_LEFT,
    CALL_STACK_MASK = 3,
};

// Two places that are closer than this are taken to be on one stack.
enum { SAME_STACK_BYTES = 16 << 10 };

// The calling thread, at a hit.
struct scope_position {
    struct agent *agent;
    struct thread_buffer *thread_buffer;
    struct scope_thread *thread;
    uint64_t frame;
    enum call_stack stack;
    struct range local_handlers; // the signal stack, if it is known to be on that within its own
};

static struct return_record *record_of(uint64_t call)
{
    return (struct return_record *)(call & ~(uint64_t)CALL_STACK_MASK);
}

static bool is_open(const struct return_record *record)
{
    return record->return_address && record->scope_owner == record->on_return;
}

// The thunk's address may stand in for the return address.
static bool is_return_address(const struct return_record *record, uint64_t word)
{
    return word && (word == record->return_address || word == record->tail_address);
}

static bool share_page(uint64_t one, uint64_t other)
{
    return (one ^ other) < CPU_PAGE_BYTES;
}

// Whether the call's slot has been put to another use. It costs a system call only if `insists`.
static bool is_overwritten(const struct scope_position *here, const struct return_record *record,
                           bool insists)
{
    uint64_t slot = record->frame, word;
    if (share_page(slot, here->frame) ||
        scope_thread_readable_stack(here->agent, here->thread_buffer, slot).end)
        word = load_relaxed((const uint64_t *)slot);
    else if (!insists || !runtime_read(here->agent, thread_buffer_vtid(here->thread_buffer), &word,
                                       slot, sizeof word))
        return false;
    return !is_return_address(record, word);
}

static bool has_open_call_below(const struct scope_position *here)
{
    for (uint32_t i = 0; i < here->thread->used; i++) {
        uint64_t call = load_relaxed(&here->thread->calls[i]);
        if (call && (call & CALL_STACK_MASK) == ON_OWN_STACK && is_open(record_of(call)) &&
            record_of(call)->frame < here->frame)
            return true;
    }
    return false;
}

// Only a call that opens a scope needs to tell the two other kinds of stack apart.
static void find_stack(struct scope_position *here, bool is_opening)
{
    struct agent *agent = here->agent;
    if (scope_thread_is_on_own_stack(agent, here->thread_buffer, here->thread, here->frame)) {
        // A signal stack may be a local variable of an outer function.
        if (has_open_call_below(here))
            here->local_handlers = scope_thread_signal_stack(agent);
        here->stack = here->local_handlers.end ? ON_SIGNAL_STACK : ON_OWN_STACK;
    } else if (!is_opening && load_relaxed(&agent->scopes_are_uncounted)) {
        here->stack = ON_COROUTINE_STACK;
    } else if (scope_thread_signal_stack(agent).end) {
        here->stack = ON_SIGNAL_STACK;
    } else {
        here->stack = ON_COROUTINE_STACK;
        scope_thread_stop_counting(agent);
    }
}

// What the thread's position tells of a call: it gives the call as it is to be kept, or 0.
static uint64_t judge(const struct scope_position *here, uint64_t call)
{
    const struct return_record *record = record_of(call);
    bool is_own = here->stack == ON_OWN_STACK;
    bool is_just_above = here->frame - record->frame - 1 < SAME_STACK_BYTES;
    if (!is_open(record) ||
        (range_has(here->local_handlers, record->frame) && here->frame > record->frame))
        return 0;
    switch (call & CALL_STACK_MASK) {
    case ON_OWN_STACK:
        return (is_own && here->frame > record->frame) || is_overwritten(here, record, is_own)
                   ? call | SEEMS_LEFT
                   : call;
    case ON_SIGNAL_STACK:
        return is_own || is_just_above || is_overwritten(here, record, false) ? 0 : call;
    case ON_COROUTINE_STACK:
        return !is_own && is_overwritten(here, record, is_just_above) ? 0 : call;
    default:
        return call;
    }
}

// The part of the thread's own stack in which the innermost call decides, or no call at all.
static struct range find_cached_range(const struct scope_position *here,
                                      const struct return_record *innermost)
{
    if (!innermost)
        return (struct range){here->thread->stack_start, here->thread->stack_end};
    // Generated code will read the call's slot.
    uint64_t slot = innermost->frame;
    struct range stack = scope_thread_readable_stack(here->agent, here->thread_buffer, slot);
    return (struct range){stack.end ? stack.start : slot - slot % CPU_PAGE_BYTES, slot};
}

// Drops the calls that have ended, and gives what the rest come to.
static struct scope_cache review_calls(const struct scope_position *here, bool *has_any)
{
    struct scope_thread *thread = here->thread;
    const struct return_record *innermost = NULL;
    uint32_t scopes = 0;
    bool has_live = false;
    for (uint32_t i = 0; thread && i < thread->used; i++) {
        uint64_t old = load_relaxed(&thread->calls[i]), call = old ? judge(here, old) : 0;
        if (call != old)
            cpu_swap_local(&thread->calls[i], old, call);
        *has_any |= call != 0;
        enum call_stack stack = call & CALL_STACK_MASK;
        if (!call || stack == SEEMS_LEFT)
            continue;
        has_live = true;
        if (here->stack == ON_OWN_STACK && stack != ON_OWN_STACK)
            continue;
        scopes |= record_of(call)->scopes & ~SCOPE_SILENT;
        if (!innermost || record_of(call)->frame < innermost->frame)
            innermost = record_of(call);
    }
    if (!has_live)
        return (struct scope_cache){.high = UINT64_MAX};
    if (here->stack != ON_OWN_STACK)
        return (struct scope_cache){.scopes = scopes};
    struct range range = find_cached_range(here, innermost);
    return (struct scope_cache){range.start, range.end, (uint64_t)innermost, .scopes = scopes};
}

static void store_cache(struct scope_cache *cache, struct scope_cache fresh)
{
    store_relaxed(&cache->high, 0);
    store_release(&cache->low, fresh.low);
    store_release(&cache->record, fresh.record);
    store_release(&cache->scopes, fresh.scopes);
    store_release(&cache->high, fresh.high);
}

static uint32_t review(const struct scope_position *here)
{
    struct scope_thread *thread = here->thread;
    for (;;) {
        uint64_t changes = thread ? load_acquire(&thread->changes) + 1 : 0;
        if (thread)
            store_release(&thread->changes, changes);
        bool has_any = false;
        struct scope_cache fresh = review_calls(here, &has_any);
        // A signal handler that the cache puts inside must be counted, or its exits are skipped.
        if (has_any)
            scope_thread_count(here->agent, here->thread_buffer, thread, true);
        store_cache(&here->thread_buffer->scope, fresh);
        if (!has_any)
            scope_thread_count(here->agent, here->thread_buffer, thread, false);
        if (!thread || load_acquire(&thread->changes) == changes)
            return fresh.scopes;
    }
}

static bool has_open_call(const struct scope_thread *thread)
{
    for (uint32_t i = 0; thread && i < thread->used; i++) {
        uint64_t call = load_relaxed(&thread->calls[i]);
        if (call && (call & CALL_STACK_MASK) != SEEMS_LEFT && is_open(record_of(call)))
            return true;
    }
    return false;
}

static struct scope_position locate(struct agent *agent, struct thread_buffer *thread_buffer,
                                    uint64_t frame, bool is_opening)
{
    struct scope_position here = {
        agent, thread_buffer, scope_thread_find(agent, thread_buffer, is_opening), .frame = frame};
    if (here.thread && (is_opening || has_open_call(here.thread)))
        find_stack(&here, is_opening);
    return here;
}

static bool is_cached(const struct scope_cache *cache, uint64_t frame)
{
    return frame >= load_acquire(&cache->low) && frame <= load_acquire(&cache->high);
}

uint32_t scope_find(struct agent *agent, struct thread_buffer *thread_buffer, uint64_t frame)
{
    const struct scope_cache *cache = &thread_buffer->scope;
    if (is_cached(cache, frame)) {
        const struct return_record *record = (const void *)load_acquire(&cache->record);
        if (!record || is_return_address(record, load_relaxed((const uint64_t *)record->frame)))
            return load_acquire(&cache->scopes);
    }
    struct scope_position here = locate(agent, thread_buffer, frame, false);
    return review(&here);
}

// Only the thread's own stack is cached. On another, the call around may be another coroutine's.
bool scope_is_held(const struct thread_buffer *thread_buffer, uint64_t frame, uint32_t scopes)
{
    return is_cached(&thread_buffer->scope, frame) && !(scopes & ~thread_buffer->scope.scopes);
}

// It takes the place of any call that seems to be left.
static bool add_call(struct scope_thread *thread, uint64_t call)
{
    bool is_there = false;
    for (uint32_t i = 0; i < thread->used; i++) {
        uint64_t old = load_relaxed(&thread->calls[i]);
        is_there |= old == call;
        if ((old & CALL_STACK_MASK) == SEEMS_LEFT)
            cpu_swap_local(&thread->calls[i], old, 0);
    }
    for (uint32_t i = 0; !is_there && i < SCOPE_MOST_CALLS; i++) {
        if (load_relaxed(&thread->used) == i)
            swap_atomic(&thread->used, i, i + 1);
        is_there = cpu_swap_local(&thread->calls[i], 0, call);
    }
    return is_there;
}

static void note_coroutines(const struct agent *agent)
{
    // Without these, a thread's own stack cannot be told from a coroutine's.
    if (agent->direct.is_allowed && runtime_may(agent, CALL_READ_MEMORY))
        store_relaxed(&runtime_pool(agent)->has_scoped_coroutines, true);
}

bool scope_open(struct agent *agent, struct thread_buffer *thread_buffer,
                struct return_record *record, uint32_t scopes, uint32_t around)
{
    bool is_needed = scopes & ~around;
    struct scope_position here = locate(agent, thread_buffer, record->frame, true);
    if (!here.thread)
        return !is_needed;
    if (here.stack == ON_COROUTINE_STACK)
        note_coroutines(agent);
    record->scopes |= scopes;
    store_relaxed(&thread_buffer->scope.high, 0); // for a signal handler
    bool has_room = add_call(here.thread, (uint64_t)record | here.stack);
    review(&here);
    return has_room || !is_needed;
}

void scope_close(struct agent *agent, struct thread_buffer *thread_buffer,
                 const struct return_record *record)
{
    if (!(record->scopes & ~SCOPE_SILENT))
        return;
    struct scope_position here = locate(agent, thread_buffer, record->frame, false);
    // Its stack was copied away and back, or another lay inside it.
    for (uint32_t i = 0; here.thread && i < here.thread->used; i++)
        if (load_relaxed(&here.thread->calls[i]) == ((uint64_t)record | SEEMS_LEFT))
            note_coroutines(agent);
    review(&here);
}

void scope_unwind(struct agent *agent, struct thread_buffer *thread_buffer, struct range leap,
                  bool is_exception)
{
    struct scope_position here = {
        agent, thread_buffer, scope_thread_find(agent, thread_buffer, false), .frame = leap.end};
    if (!has_open_call(here.thread))
        return;
    struct range handlers = scope_thread_signal_stack(agent);
    bool stays_in_handler = range_has(handlers, leap.end);
    bool lands_on_own = !stays_in_handler &&
                        scope_thread_is_on_own_stack(agent, thread_buffer, here.thread, leap.end);
    // Any other longjmp may be a switch to another coroutine.
    bool is_on_one_stack = stays_in_handler || (is_exception && !handlers.end) ||
                           leap.end - leap.start < SAME_STACK_BYTES;
    for (uint32_t i = 0; i < here.thread->used; i++) {
        uint64_t call = load_relaxed(&here.thread->calls[i]);
        uint64_t slot = call ? record_of(call)->frame : 0;
        bool is_left =
            (is_on_one_stack && range_has(leap, slot)) ||
            (!stays_in_handler && range_has(handlers, slot)) ||
            (lands_on_own && (call & CALL_STACK_MASK) == ON_OWN_STACK && slot < leap.end);
        if (is_left)
            cpu_swap_local(&here.thread->calls[i], call, 0);
    }
    // The calls that the thread is still in lie above the place where it lands.
    store_relaxed(&thread_buffer->scope.high, 0);
    if (!has_open_call(here.thread))
        review(&here);
}
