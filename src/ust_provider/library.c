// Takes the tracer's offers, and tells LTTng-UST of forks.
#include "ust_provider/library.h"

#include "agent/spare_stack.h"
#include "ust_provider/tracepoints.h"

#include <lttng/urcu/urcu-ust.h>
#include <lttng/ust-fork.h>
#include <lttng/ust-thread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

THREAD_LOCAL uint64_t guard;
THREAD_LOCAL int32_t is_greeted;
static THREAD_LOCAL bool has_told_fork;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigset_t all_signals;
static THREAD_LOCAL uint64_t mask_before_fork, forking_thread;

EXPORTED struct spare_stacks graft_spare_stacks;

// Threads read the list without a lock, so one that is outgrown stays.
static struct provider_events *reach_id(uint32_t id)
{
    struct provider_events *old = (struct provider_events *)graft_provider.events;
    if (old && id < old->count)
        return old;
    size_t count = 2 * (size_t)id + 64;
    struct provider_events *events = calloc(1, sizeof *events + count * sizeof *events->by_id);
    if (!events)
        return NULL;
    if (old)
        memcpy(events->by_id, old->by_id, old->count * sizeof *old->by_id);
    events->count = count;
    __atomic_store_n(&graft_provider.events, events,
                     __ATOMIC_RELEASE); // pairs with provider_emit()
    return events;
}

static bool take_offer(const struct provider_offer *offer)
{
    // The offer goes when its session does.
    const struct tracepoint_table *offered = (const void *)(uintptr_t)offer->table;
    size_t shapes_bytes = offered->row_count * sizeof(void *);
    const struct tracepoint_shape **shapes = calloc(1, shapes_bytes + offered->size);
    if (!shapes)
        return false;
    const struct tracepoint_table *table =
        memcpy((char *)shapes + shapes_bytes, offered, offered->size);
    const struct tracepoint_row *rows = tracepoint_follow(table, table->rows);
    bool is_whole = tracepoints_register(table, shapes);
    for (uint32_t i = 0; i < table->row_count; i++) {
        struct provider_events *events = shapes[i] ? reach_id(rows[i].id) : NULL;
        is_whole &= events != NULL;
        if (!events)
            continue;
        struct provider_event *event = &events->by_id[rows[i].id];
        event->shape = shapes[i];
        event->address = offer->addresses[i];
        __atomic_store_n(&event->is_enabled, &shapes[i]->tracepoint->site.state, __ATOMIC_RELEASE);
    }
    return is_whole;
}

static void greet_thread(void)
{
    lttng_ust_init_thread();
    lttng_ust_urcu_register_thread();
    thread_exit_take_over();
    is_greeted = true;
}

static uint64_t identify_thread(void)
{
    return spare_stack_owner((int32_t)cpu_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0),
                             (int32_t)cpu_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0));
}

// Signals must be blocked.
static void call_guarded(void (*function)(void))
{
    uint64_t outer_guard = guard;
    guard = PROVIDER_GUARD_ALL;
    struct spare_stack *stack = spare_stack_take(&graft_spare_stacks, identify_thread(),
                                                 SPARE_STACK_BYTES, SPARE_STACK_MAY_MAP);
    cpu_call_outside(0, 0, 0, 0, (uintptr_t)function, 0, spare_stack_top(stack));
    spare_stack_release(stack);
    guard = outer_guard;
}

// By the bare system call, since libc's function may be traced.
static void change_mask(int how, const void *mask, uint64_t *before)
{
    cpu_syscall(SYS_rt_sigprocmask, how, (long)mask, (long)before, sizeof *before, 0, 0);
}

static void tell_of_fork(void)
{
    greet_thread(); // or an event inside fork() would wait for a lock taken here
    pthread_mutex_lock(&lock);
    lttng_ust_before_fork(&(sigset_t){0});
}

static void tell_parent(void)
{
    lttng_ust_after_fork_parent(&all_signals);
    pthread_mutex_unlock(&lock);
}

static void tell_child(void)
{
    lttng_ust_after_fork_child(&all_signals);
    pthread_mutex_unlock(&lock);
}

// Signals stay blocked until the fork is over.
static void before_fork(void)
{
    if (!(has_told_fork = !graft_provider.is_confined))
        return;
    change_mask(SIG_BLOCK, &all_signals, &mask_before_fork);
    forking_thread = identify_thread();
    call_guarded(tell_of_fork);
}

static void after_fork_in_parent(void)
{
    if (!has_told_fork)
        return;
    call_guarded(tell_parent);
    change_mask(SIG_SETMASK, &mask_before_fork, NULL);
}

static void after_fork_in_child(void)
{
    if (!has_told_fork)
        return;
    spare_stack_release_others(&graft_spare_stacks, forking_thread, identify_thread());
    call_guarded(tell_child);
    change_mask(SIG_SETMASK, &mask_before_fork, NULL);
}

static const char *take_offers(struct provider_link *link)
{
    static bool has_begun;
    pthread_mutex_lock(&lock);
    if (!has_begun && !link->program_tells_forks) {
        sigfillset(&all_signals);
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    }
    if (!has_begun)
        thread_exit_start();
    has_begun = true;
    bool is_whole = true;
    while (link->taken_offer != __atomic_load_n(&link->newest_offer, __ATOMIC_ACQUIRE)) {
        const struct provider_offer *oldest = (const void *)(uintptr_t)link->newest_offer;
        while (oldest->previous != link->taken_offer)
            oldest = (const void *)(uintptr_t)oldest->previous;
        is_whole &= take_offer(oldest);
        link->taken_offer = (uintptr_t)oldest;
    }
    pthread_mutex_unlock(&lock);
    return is_whole ? NULL : "LTTng-UST did not accept all of the events";
}

struct provider graft_provider = {
    .emit = (void (*)(const void *, const uint8_t *, uint32_t, void *))tracepoints_emit,
    .greet_thread = greet_thread,
    .take_offers = take_offers,
};

// The library is linked so that this runs before the constructors of those that it needs.
__attribute__((constructor)) static void init(void)
{
    const char *thread = __builtin_thread_pointer();
    graft_provider.guard_offset = (char *)&guard - thread;
    graft_provider.errno_offset = (char *)&errno - thread;
    graft_provider.is_greeted_offset = (char *)&is_greeted - thread;
    descriptors_init();
    host_compat_init();
}
