#include "agent/provider.h"

#include "agent/detour.h"
#include "agent/provider_call.h"
#include "agent/request.h"
#include "agent/thread.h"

#include <linux/close_range.h>
#include <linux/time.h>

enum {
    DRAINING_SLEEPS = 5000,
    SLEEP_NS = 50000,
    BIND_NOW = 2,
    ONLY_IF_LOADED = 4,
    SET_MASK = 2,
};

#define libc_call(link, name, type) ((type)(link)->libc.name)

// Runs `function` so that the program can't tell. Fails for want of a stack.
static SELDOM bool call_unseen(struct agent *agent, uint64_t function, uint64_t first,
                               uint64_t second, uint64_t *result);

// If there is no `payload`, it is made from `registers`.
static inline __attribute__((always_inline)) bool
emit(struct agent *agent, struct thread_buffer *thread_buffer, const struct program *registers,
     const struct hit *hit, uint64_t frame, uint8_t *payload, uint32_t size)
{
    const struct provider *provider = provider_get(agent);
    const struct provider_events *events = provider ? load_acquire(&provider->events) : NULL;
    uint32_t id = hit->id & RAW_ID_MASK;
    // LTTng-UST makes system calls, and takes a thread pointer for one thread's own.
    if (!events || id >= events->count || (agent->settings.denied_calls & CALLS_ALL) ||
        thread_buffer->sharing == THREAD_SHARED)
        return false;
    const struct provider_event *event = &events->by_id[id];
    const int *is_enabled = load_acquire(&event->is_enabled);
    if (!is_enabled || !load_relaxed(is_enabled))
        return is_enabled;
    if (!cpu_thread_word(provider->is_greeted_offset) &&
        !call_unseen(agent, (uint64_t)provider->greet_thread, 0, 0, NULL))
        return false;

    struct detour detour;
    if (!detour_begin(&detour, agent, thread_buffer, hit->frame))
        return false;
    uint64_t top = spare_stack_top(detour.stack);
    if (!payload) {
        payload = provider_call_put_registers(detour.stack, registers, hit);
        size = registers->most;
        top = (uint64_t)payload;
    }
    uint32_t call = hit->record ? ((const struct return_record *)hit->record)->call : 0;
    *(struct tracepoint_trailer *)(payload + size) = tracepoint_trailer(
        frame, hit->id & RAW_TAIL_CALL, call, thread_buffer->vpid, (int32_t)thread_buffer->key);
    uint64_t guard = cpu_thread_load(provider->guard_offset);
    // One that is not above this frame was left behind by a longjmp.
    if (guard <= hit->frame && detour_is_on_own_stack(thread_buffer, hit->frame))
        guard = 0;
    provider_call(agent, provider, thread_buffer,
                  (struct provider_call){event, payload, size, hit->frame, guard, top});
    detour_end(&detour, thread_buffer);
    return true;
}

__attribute__((nonnull)) bool provider_emit(struct agent *agent,
                                            struct thread_buffer *thread_buffer,
                                            const struct hit *hit, uint64_t frame, uint8_t *payload,
                                            uint32_t size)
{
    return emit(agent, thread_buffer, NULL, hit, frame, payload, size);
}

enum emitted provider_emit_registers(struct agent *agent, struct thread_buffer *thread_buffer,
                                     const struct program *program, const struct hit *hit,
                                     uint64_t frame)
{
    return emit(agent, thread_buffer, program, hit, frame, NULL, 0) ? RECORDED : LOST;
}

static char *append(char *at, const char *end, const char *text)
{
    while (*text && at + 1 < end)
        *at++ = *text++;
    *at = '\0';
    return at;
}

static void complain(struct provider_link *link, const char *text)
{
    append(link->failure, link->failure + sizeof link->failure, text ? text : "dlopen failed");
}

static void *open_image(const struct provider_link *link)
{
    long fd = runtime_make_memory_file(PROVIDER_SONAME);
    if (fd < 0)
        return NULL;
    // The loader remembers the name, so it is spelt as no program would.
    char path[48], digits[12] = "", *first = digits + sizeof digits - 1;
    for (long rest = fd; rest || !*first; rest /= 10)
        *--first = (char)('0' + rest % 10);
    append(append(path, path + sizeof path, "/proc/thread-self/./fd/"), path + sizeof path, first);
    cpu_syscall(SYS_write, fd, (long)link->image, (long)link->image_bytes, 0, 0, 0);
    void *handle = libc_call(link, dlopen, void *(*)(const char *, int))(path, BIND_NOW);
    cpu_syscall(SYS_close, fd, 0, 0, 0, 0, 0);
    return handle;
}

// LTTng-UST finds a user's daemon through the environment, which the program may have cleared. It
// keeps pointers to what it found, so this is never freed.
static char **add_home(const struct provider_link *link, char **environment)
{
    enum { HOME_BYTES = 8192 };
    size_t count = 0;
    while (environment && environment[count])
        count++;
    char **longer = (char **)runtime_map_data((count + 2) * sizeof *longer + HOME_BYTES);
    if (!longer)
        return environment;
    longer[0] = (char *)(longer + count + 2);
    append(longer[0], longer[0] + HOME_BYTES, (const char *)link->home);
    runtime_copy(longer + 1, environment, count * sizeof *longer);
    return longer;
}

static struct provider *load(struct agent *agent)
{
    struct provider_link *link = &agent->link;
    void *handle = libc_call(link, dlopen, void *(*)(const char *, int))(PROVIDER_SONAME,
                                                                         BIND_NOW | ONLY_IF_LOADED);
    if (!handle) {
        char ***variable = *(char ****)link->libc.environ_slot;
        char **own = *variable, **lent = link->home ? add_home(link, own) : own;
        *variable = lent;
        handle = open_image(link);
        swap_atomic(variable, lent, own);
    }
    void *(*find)(void *, const char *) = libc_call(link, dlsym, void *(*)(void *, const char *));
    struct provider *provider = handle ? find(handle, PROVIDER_SYMBOL) : NULL;
    if (provider) {
        uint64_t stacks = (uint64_t)find(handle, PROVIDER_STACKS_SYMBOL);
        agent->side_stacks = stacks ? stacks : runtime_map_data(sizeof(struct spare_stacks));
    }
    const char *complaint = libc_call(link, dlerror, const char *(*)(void))();
    if (!provider)
        complain(link, complaint);
    return provider;
}

// Leaves the thread's guard up.
static void load_and_register(struct agent *agent)
{
    struct provider_link *link = &agent->link;
    const struct provider *provider = provider_get(agent);
    if (!provider)
        provider = load(agent);
    if (provider) {
        cpu_thread_store(provider->guard_offset, PROVIDER_GUARD_ALL);
        const char *complaint = provider->take_offers(link);
        if (complaint)
            complain(link, complaint);
        store_release(&link->provider, (uint64_t)provider);
    }
    link->is_loading = false;
}

static bool call_unseen(struct agent *agent, uint64_t function, uint64_t first, uint64_t second,
                        uint64_t *result)
{
    uint64_t all = UINT64_MAX, mask = 0;
    cpu_syscall(SYS_rt_sigprocmask, SET_MASK, (long)&all, (long)&mask, sizeof mask, 0, 0);
    uint64_t stack = spare_stack_map(SPARE_STACK_BYTES, 0);
    if (!stack) {
        runtime_release_signals(&mask);
        return false;
    }
    const struct provider *provider = provider_get(agent);
    int64_t errno_offset = provider ? provider->errno_offset : agent->settings.errno_offset;
    int32_t error_number = cpu_thread_word(errno_offset);
    if (provider)
        cpu_thread_store(provider->guard_offset, PROVIDER_GUARD_ALL);
    uint64_t returned = cpu_call_outside(first, second, 0, 0, function, agent->settings.vectors,
                                         stack + SPARE_STACK_BYTES);
    if (result)
        *result = returned;
    spare_stack_unmap(stack, SPARE_STACK_BYTES);
    if ((provider = provider_get(agent)))
        cpu_thread_store(provider->guard_offset, 0);
    if (errno_offset)
        cpu_thread_store_word(errno_offset, error_number);
    runtime_release_signals(&mask);
    return true;
}

// From here on, loading a library is as safe as in any constructor. That one does no harm twice.
static void start_libc_and_load(struct agent *agent, const struct hit *hit)
{
    libc_call(&agent->link, start, void (*)(uint64_t, uint64_t, uint64_t))(
        cpu_call_argument(hit, 0), cpu_call_argument(hit, 1), cpu_call_argument(hit, 2));
    load_and_register(agent);
    // Now, since it blocks signals: that would kill a program that single-steps into its first
    // event.
    if (provider_get(agent))
        provider_get(agent)->greet_thread();
}

void provider_start(struct agent *agent, const struct hit *hit)
{
    struct provider_link *link = &agent->link;
    if (provider_get(agent) || !link->image)
        return;
    if (link->newest_offer || agent->settings.reports_loads) {
        link->is_loading = true;
        if (!call_unseen(agent, (uint64_t)start_libc_and_load, (uint64_t)agent, (uint64_t)hit,
                         NULL))
            complain(link, "there is no memory for a stack to load it on");
        link->is_loading = false;
    }
    request_send(agent, thread_identify(agent), REQUEST_PROVIDED, 0, 0);
    store_release(&link->is_starting, false);
    provider_update(agent);
}

void provider_update(struct agent *agent)
{
    if (provider_get(agent) && agent->link.newest_offer != agent->link.taken_offer &&
        !(agent->settings.denied_calls & CALLS_ALL))
        call_unseen(agent, (uint64_t)load_and_register, (uint64_t)agent, 0, NULL);
}

// A thread of its own may wait for any lock, and for a session daemon that hangs.
static void *run_thread(void *argument)
{
    struct agent *agent = argument;
    load_and_register(agent);
    add_atomic(&agent->link.runs, 1);
    return NULL;
}

static long create_thread(struct agent *agent)
{
    const struct provider_link *link = &agent->link;
    uint64_t thread;
    int failure =
        libc_call(link, pthread_create, int (*)(uint64_t *, void *, void *(*)(void *), void *))(
            &thread, NULL, run_thread, agent);
    if (!failure)
        libc_call(link, pthread_detach, int (*)(uint64_t))(thread);
    return failure;
}

long provider_spawn(struct agent *const *agent)
{
    if (!provider_get(*agent))
        (*agent)->link.is_loading = true;
    uint64_t failure = ENOMEM;
    call_unseen(*agent, (uint64_t)create_thread, (uint64_t)*agent, 0, &failure);
    return (long)failure;
}

void provider_note_seccomp(const struct agent *agent)
{
    if (agent->link.provider)
        ((struct provider *)agent->link.provider)->is_confined = true;
}

// Counts the thread buffers of this process, other than that of `vtid`. Those in which the byte at
// offset `flag` is set are also counted in `busy`.
static uint32_t count_siblings(const struct agent *agent, int32_t vtid, size_t flag, uint32_t *busy)
{
    const struct pool *pool = runtime_pool(agent);
    uint32_t count = *busy = 0;
    for (uint32_t word = 0; word < POOL_THREAD_BUFFERS / 64; word++) {
        for (uint64_t bits = load_relaxed(&pool->thread_buffers_used[word]); bits;
             bits &= bits - 1) {
            const struct thread_buffer *thread_buffer =
                &pool->thread_buffers[word * 64 + (uint32_t)__builtin_ctzll(bits)];
            if ((thread_buffer->key ^ agent->key_base) >> 32 ||
                thread_buffer_vtid(thread_buffer) == vtid)
                continue;
            count++;
            *busy += load_relaxed((const uint8_t *)thread_buffer + flag);
        }
    }
    return count;
}

static void await_siblings(const struct agent *agent, int32_t vtid, size_t flag)
{
    uint32_t busy;
    for (int sleeps = 0;
         sleeps < DRAINING_SLEEPS && count_siblings(agent, vtid, flag, &busy) && (busy || !sleeps);
         sleeps++)
        cpu_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = SLEEP_NS}, 0, 0, 0, 0, 0);
}

void provider_drain(struct agent *agent)
{
    if (!provider_get(agent) || (agent->settings.denied_calls & CALLS_ALL))
        return;
    struct thread_identity self = thread_identify(agent);
    // The child of a vfork is in its parent's memory, and has its parent's thread pointer.
    if (!agent->known_tid_offset || cpu_thread_word(agent->known_tid_offset) != self.vtid)
        return;
    __atomic_store_n(&agent->link.is_exiting, true, __ATOMIC_SEQ_CST);
    await_siblings(agent, self.vtid, offsetof(struct thread_buffer, is_emitting));
}

void provider_before_signal(struct agent *agent, int32_t vtid, int number)
{
    // For cancellation and for setuid(). Their handlers do not mind where they run.
    enum { LIBC_CANCEL = 32, LIBC_SET_IDS = 33 };
    uint8_t *holding = &agent->settings.holds_signals;
    if (!agent->settings.feeds_lttng || !number || number == LIBC_CANCEL ||
        number == LIBC_SET_IDS || load_acquire(holding) == HOLDING_ALL)
        return;
    struct thread_identity self = thread_identify(agent);
    if (vtid == self.vtid)
        return;
    swap_atomic(holding, HOLDING_NONE, HOLDING_NEW); // pairs with the swap in detour_begin()
    if (!(agent->settings.denied_calls & CALLS_ALL))
        await_siblings(agent, self.vtid, offsetof(struct thread_buffer, is_on_detour));
    store_release(holding, HOLDING_ALL);
}

static bool is_guarded(const struct provider *provider, uint32_t fd)
{
    return fd < PROVIDER_DESCRIPTORS &&
           load_relaxed(&provider->descriptors[fd / 64]) >> fd % 64 & 1;
}

// Closes the runs up to the last guarded descriptor, and leaves the rest to the program's call.
static void close_around(const struct provider *provider, struct hit *hit)
{
    uint32_t first = (uint32_t)cpu_syscall_argument(hit, 0);
    uint32_t last = (uint32_t)cpu_syscall_argument(hit, 1);
    uint32_t flags = (uint32_t)cpu_syscall_argument(hit, 2);
    if (flags & ~CLOSE_RANGE_UNSHARE || first > last)
        return;
    for (uint32_t fd = first; fd <= last && fd < PROVIDER_DESCRIPTORS; fd++) {
        if (!is_guarded(provider, fd))
            continue;
        if (fd > first)
            cpu_syscall(SYS_close_range, first, fd - 1, flags, 0, 0, 0);
        first = fd + 1;
    }
    cpu_set_syscall_argument(hit, 0, first > last ? UINT32_MAX : first);
    cpu_set_syscall_argument(hit, 1, first > last ? UINT32_MAX : last);
}

// To the program they are numbers that are not open, and beyond its limit.
void provider_guard_descriptors(const struct agent *agent, struct hit *hit)
{
    const struct provider *provider = provider_get(agent);
    long number = cpu_syscall_number(hit);
    unsigned index = number == CPU_SYS_DUP2 || number == SYS_dup3;
    if (provider && number == SYS_close_range)
        close_around(provider, hit);
    else if (provider && (number == SYS_close || index) &&
             is_guarded(provider, (uint32_t)cpu_syscall_argument(hit, index)))
        cpu_set_syscall_argument(hit, index, UINT32_MAX);
}
