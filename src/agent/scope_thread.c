#include "agent/scope_thread.h"

#include "agent/fetch.h"
#include "agent/thread.h"

#include <linux/signal.h>

enum { THREADS_TRIED = 256 };

static struct scope_thread *look_up(struct scope_table *table, uint64_t key, bool adds)
{
    uint64_t first = key * 0x9e3779b97f4a7c15 >> (64 - __builtin_ctzll(table->thread_count));
    for (uint64_t step = 0; step < THREADS_TRIED; step++) {
        uint64_t index = (first + step) & (table->thread_count - 1);
        uint64_t *found = &table->thread_pointers[index];
        if (adds && !load_relaxed(found))
            swap_atomic(found, 0, key);
        if (load_relaxed(found) == key)
            return &table->threads[index];
        if (!load_relaxed(found))
            break;
    }
    return NULL;
}

static bool is_first_thread(const struct thread_buffer *thread_buffer)
{
    return thread_buffer_vtid(thread_buffer) == thread_buffer->vpid;
}

struct scope_thread *scope_thread_find(struct agent *agent, struct thread_buffer *thread_buffer,
                                       bool adds)
{
    struct scope_table *table = (struct scope_table *)load_acquire(&agent->scope_table);
    if (!table)
        return NULL;
    uint64_t key = runtime_thread_pointer(agent) ?: (uint64_t)thread_buffer_vtid(thread_buffer);
    struct scope_thread *thread = look_up(table, key, adds);
    // A new process goes on from its parent. A new thread has the stack of one that has ended.
    if (thread && !thread_buffer->scope.is_known && !is_first_thread(thread_buffer)) {
        for (uint32_t i = 0; i < thread->used; i++)
            store_relaxed(&thread->calls[i], 0);
        thread->stack_end = 0;
    }
    thread_buffer->scope.is_known = true;
    return thread;
}

static void add_to_count(const struct agent *agent, uint32_t place, int64_t change)
{
    struct scope_table *table = (struct scope_table *)agent->scope_table;
    if (place)
        add_atomic(&table->inside_counts[place - 1].negated, -change);
}

static uint32_t place_of(int32_t vtid)
{
    return (uint32_t)vtid % SCOPE_INSIDE_COUNTS + 1;
}

static SELDOM void start_counting(struct agent *agent, const struct thread_buffer *thread_buffer)
{
    // After a fork the first thread has a new id, and is not yet counted under that.
    if (agent->is_child && !is_first_thread(thread_buffer))
        add_to_count(agent, place_of(agent->vpid), 1);
    __atomic_store_n(&agent->scope_tid_offset, agent->tid_offset, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&agent->scopes_are_uncounted, __ATOMIC_SEQ_CST))
        store_relaxed(&agent->scope_tid_offset, 0);
}

void scope_thread_count(struct agent *agent, const struct thread_buffer *thread_buffer,
                        struct scope_thread *thread, bool is_inside)
{
    // Generated code sees the parent's id in a task that shares its thread pointer.
    int32_t vtid = agent->known_tid_offset ? cpu_thread_word(agent->known_tid_offset)
                                           : thread_buffer_vtid(thread_buffer);
    uint32_t place = is_inside ? place_of(vtid) : 0;
    if (thread && load_relaxed(&thread->counted_at) != place) {
        add_to_count(agent, place, 1);
        add_to_count(agent, __atomic_exchange_n(&thread->counted_at, place, __ATOMIC_RELAXED), -1);
    }
    if (!load_relaxed(&agent->scope_tid_offset) && agent->scope_table && agent->tid_offset &&
        !load_relaxed(&agent->scopes_are_uncounted))
        start_counting(agent, thread_buffer);
}

void scope_thread_stop_counting(struct agent *agent)
{
    __atomic_store_n(&agent->scopes_are_uncounted, true, __ATOMIC_SEQ_CST);
    __atomic_store_n(&agent->scope_tid_offset, 0, __ATOMIC_SEQ_CST);
}

static struct range main_stack(const struct agent *agent)
{
    const struct range *stack = &agent->settings.main_stack;
    return (struct range){load_relaxed(&stack->start), stack->end};
}

struct range scope_thread_readable_stack(const struct agent *agent,
                                         const struct thread_buffer *thread_buffer,
                                         uint64_t address)
{
    struct range stack = main_stack(agent);
    if (!range_has(stack, address)) {
        stack = (struct range){thread_buffer->stack_low, load_relaxed(&thread_buffer->stack_top)};
        if (!stack.start || stack.end != runtime_thread_pointer(agent))
            return (struct range){0};
    }
    return load_acquire(&agent->direct.is_allowed) && range_has(stack, address) ? stack
                                                                                : (struct range){0};
}

// glibc knows all of it at once, where the thread's control block is large enough to be glibc's.
static SELDOM void ask_for_stack(const struct agent *agent,
                                 const struct thread_buffer *thread_buffer,
                                 struct scope_thread *thread)
{
    enum { CONTROL_BLOCK_BYTES = 2048, NOT_FOUND = 1 };
    uint64_t pointer = runtime_thread_pointer(agent), first = 0, last;
    int32_t vtid = thread_buffer_vtid(thread_buffer);
    thread->stack_start = thread->stack_end = NOT_FOUND;
    if (runtime_read(agent, vtid, &first, pointer, sizeof first) && first == pointer &&
        runtime_read(agent, vtid, &last, pointer + CONTROL_BLOCK_BYTES - sizeof last, sizeof last))
        cpu_find_thread_stack(UINT32_MAX, &thread->stack_start, &thread->stack_end);
}

bool scope_thread_is_on_own_stack(struct agent *agent, struct thread_buffer *thread_buffer,
                                  struct scope_thread *thread, uint64_t frame)
{
    struct range stack = main_stack(agent);
    if (!range_has(stack, frame)) {
        if (!thread->stack_end)
            ask_for_stack(agent, thread_buffer, thread);
        // This finds out how far down the stack can be read.
        fetch_safe_end(
            &(struct fetch){.agent = agent, .thread_buffer = thread_buffer, .stack_pointer = frame},
            frame);
        stack = scope_thread_readable_stack(agent, thread_buffer, frame);
    }
    // It stays the thread's own when it can no longer be read directly, as after a fork.
    if (stack.end && (stack.end != thread->stack_end || stack.start < thread->stack_start)) {
        thread->stack_start = stack.start;
        thread->stack_end = stack.end;
    }
    return range_has((struct range){thread->stack_start, thread->stack_end}, frame);
}

struct range scope_thread_signal_stack(const struct agent *agent)
{
    stack_t stack = {0};
    if (!runtime_may(agent, CALL_SURVEY_THREADS) ||
        cpu_syscall(SYS_sigaltstack, 0, (long)&stack, 0, 0, 0, 0) < 0 ||
        !(stack.ss_flags & SS_ONSTACK))
        return (struct range){0};
    return (struct range){(uint64_t)stack.ss_sp, (uint64_t)stack.ss_sp + stack.ss_size};
}
