#include "agent/thread.h"

#include "agent/request.h"

#include <linux/fcntl.h>
#include <linux/stat.h>

enum { THREAD_BUFFERS_TRIED = 64 };

static SELDOM uint64_t read_pid_namespace(const struct agent *agent)
{
    struct statx status;
    status.stx_ino = 0;
    if (runtime_may(agent, CALL_STAT))
        cpu_syscall(SYS_statx, AT_FDCWD, (long)"/proc/self/ns/pid", 0, STATX_INO, (long)&status, 0);
    return status.stx_ino;
}

// Runs at the first event of a process, which may be the child of a fork.
static SELDOM void meet_process(struct agent *agent, int32_t vpid)
{
    uint64_t token = add_atomic(&runtime_pool(agent)->tokens, 1);
    agent->vpid = vpid;
    uint64_t pid_namespace = read_pid_namespace(agent);
    agent->is_child = vpid != agent->root_vpid;
    if (pid_namespace || (agent->is_child && vpid == 1))
        agent->inherited_pid_namespace = pid_namespace ? pid_namespace : PID_NAMESPACE_UNNAMED;
    agent->pid_namespace = agent->inherited_pid_namespace;
    swap_atomic(&agent->key_base, 0, token << 32);
}

// The id that the thread's runtime keeps, or 0. It is stale in a task made by a raw clone.
static int32_t read_kept_tid(struct agent *agent, int64_t *offset)
{
    uint64_t thread_pointer = runtime_thread_pointer(agent);
    *offset = agent->known_tid_offset;
    if (!*offset && thread_pointer)
        *offset = cpu_tid_offset(thread_pointer, agent->settings.is_go);
    return *offset ? cpu_thread_word(*offset) : 0;
}

struct thread_identity thread_identify(struct agent *agent)
{
    int64_t offset;
    int32_t kept = read_kept_tid(agent, &offset);
    struct thread_identity self = {agent->vpid, kept};
    if (runtime_may(agent, CALL_GET_IDS)) {
        self.vpid = (int32_t)cpu_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
        self.vtid = (int32_t)cpu_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0);
    } else if (!self.vpid) {
        self.vpid = kept; // the first thread of a forked child
    }
    if (!load_acquire(&agent->key_base))
        meet_process(agent, self.vpid);
    if (kept > 0 && kept == self.vtid) {
        agent->known_tid_offset = offset;
        if (agent->settings.clock != AGENT_CLOCK_HEARTBEAT && !agent->settings.is_ended)
            store_relaxed(&agent->tid_offset, offset);
    }
    return self;
}

uint64_t thread_pid_namespace(const struct agent *agent, struct thread_identity self)
{
    // A child that shares its parent's memory may yet have been cloned into a new one.
    return self.vpid == 1 && agent->vpid != 1 ? PID_NAMESPACE_UNNAMED : agent->pid_namespace;
}

bool thread_is_unfollowed(const struct agent *agent, struct thread_identity self)
{
    return !agent->settings.follows_children && (agent->is_child || self.vpid != agent->vpid);
}

static struct thread_buffer *thread_buffer_at(const struct agent *agent, int32_t vtid,
                                              uint32_t step)
{
    return &runtime_pool(agent)->thread_buffers[((uint32_t)vtid + step) % POOL_THREAD_BUFFERS];
}

static struct thread_buffer *find(const struct agent *agent, int32_t vtid)
{
    for (uint32_t step = 0; step < THREAD_BUFFERS_TRIED; step++)
        if (load_relaxed(&thread_buffer_at(agent, vtid, step)->key) ==
            agent->key_base + (uint32_t)vtid)
            return thread_buffer_at(agent, vtid, step);
    return NULL;
}

static struct thread_buffer *claim(const struct agent *agent, int32_t vtid)
{
    uint64_t key = agent->key_base + (uint32_t)vtid;
    for (uint32_t step = 0; step < THREAD_BUFFERS_TRIED; step++) {
        struct thread_buffer *thread_buffer = thread_buffer_at(agent, vtid, step);
        // A signal handler may have just claimed it for this thread.
        if (swap_atomic(&thread_buffer->key, 0, key) || load_relaxed(&thread_buffer->key) == key)
            return thread_buffer;
    }
    return NULL;
}

// Every step can be repeated, by a handler that interrupts it or after one that abandons it.
static void set_up(struct agent *agent, struct thread_buffer *thread_buffer,
                   struct thread_identity self)
{
    struct pool *pool = runtime_pool(agent);
    size_t index = (size_t)(thread_buffer - pool->thread_buffers);
    swap_atomic(&thread_buffer->cursor, 0, CURSOR_NONE);
    thread_buffer->vpid = self.vpid;
    thread_buffer->pid_namespace = thread_pid_namespace(agent, self);
    // Pairs with the tracer's acquire in pool_scan().
    __atomic_fetch_or(&pool->thread_buffers_used[index / 64], 1ULL << index % 64, __ATOMIC_RELEASE);

    bool is_foreign = thread_buffer->pid_namespace != agent->settings.pid_namespace;
    if (thread_is_unfollowed(agent, self))
        swap_atomic(&thread_buffer->state, THREAD_UNDECIDED, THREAD_DISABLED);
    else if (agent->settings.has_thread_filter || is_foreign)
        request_send(agent, self, REQUEST_THREAD_STATE, index, 0);
    swap_atomic(&thread_buffer->state, THREAD_UNDECIDED, THREAD_ENABLED);
}

struct thread_buffer *thread_find_buffer_slowly(struct agent *agent)
{
    // The thread may have its buffer already, in a later slot because the first was taken.
    int64_t offset = agent->key_base ? agent->known_tid_offset : 0;
    struct thread_buffer *thread_buffer = offset ? find(agent, cpu_thread_word(offset)) : NULL;
    if (thread_buffer && thread_buffer->state && !thread_buffer->sharing)
        return thread_buffer;

    struct thread_identity self = thread_identify(agent);
    thread_buffer = find(agent, self.vtid);
    if (!thread_buffer)
        thread_buffer = claim(agent, self.vtid);
    if (!thread_buffer)
        return NULL;
    // The parent of a vfork runs again only when its child has left.
    if (thread_buffer->sharing == THREAD_SHARED_UNTIL_EXEC && runtime_may(agent, CALL_GET_IDS))
        thread_buffer->sharing = THREAD_ALONE;
    if (!thread_buffer->state)
        set_up(agent, thread_buffer, self);
    return thread_buffer;
}
