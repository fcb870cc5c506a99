#include "agent/thread.h"

#include "agent/request.h"

#include <linux/fcntl.h>
#include <linux/stat.h>

enum { LANES_TRIED = 64 };

static SELDOM uint64_t read_pid_namespace(const struct agent *agent)
{
    struct statx status;
    status.stx_ino = 0;
    if (guest_may(agent, CALL_STAT))
        cpu_syscall(SYS_statx, AT_FDCWD, (long)"/proc/self/ns/pid", 0, STATX_INO, (long)&status, 0);
    return status.stx_ino;
}

// Runs at the first event of a process, which may be the child of a fork.
static SELDOM void meet_process(struct agent *agent, int32_t vpid)
{
    uint64_t token = add_atomic(&guest_pool(agent)->tokens, 1);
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
    uint64_t thread_pointer = guest_thread_pointer(agent);
    *offset = agent->known_tid_offset;
    if (!*offset && thread_pointer)
        *offset = cpu_tid_offset(thread_pointer, agent->settings.is_go);
    return *offset ? cpu_thread_word(*offset) : 0;
}

struct identity thread_identify(struct agent *agent)
{
    int64_t offset;
    int32_t kept = read_kept_tid(agent, &offset);
    struct identity self = {agent->vpid, kept};
    if (guest_may(agent, CALL_GET_IDS)) {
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

uint64_t thread_pid_namespace(const struct agent *agent, struct identity self)
{
    // A child that shares its parent's memory may yet have been cloned into a new one.
    return self.vpid == 1 && agent->vpid != 1 ? PID_NAMESPACE_UNNAMED : agent->pid_namespace;
}

bool thread_is_unfollowed(const struct agent *agent, struct identity self)
{
    return !agent->settings.follows_children && (agent->is_child || self.vpid != agent->vpid);
}

static struct lane *lane_at(const struct agent *agent, int32_t vtid, uint32_t step)
{
    return &guest_pool(agent)->lanes[((uint32_t)vtid + step) % POOL_LANES];
}

static struct lane *find(const struct agent *agent, int32_t vtid)
{
    for (uint32_t step = 0; step < LANES_TRIED; step++)
        if (load_relaxed(&lane_at(agent, vtid, step)->key) == agent->key_base + (uint32_t)vtid)
            return lane_at(agent, vtid, step);
    return NULL;
}

static struct lane *claim(const struct agent *agent, int32_t vtid)
{
    uint64_t key = agent->key_base + (uint32_t)vtid;
    for (uint32_t step = 0; step < LANES_TRIED; step++) {
        struct lane *lane = lane_at(agent, vtid, step);
        // A signal handler may have just claimed it for this thread.
        if (swap_atomic(&lane->key, 0, key) || load_relaxed(&lane->key) == key)
            return lane;
    }
    return NULL;
}

// Every step can be repeated, by a handler that interrupts it or after one that abandons it.
static void set_up(struct agent *agent, struct lane *lane, struct identity self)
{
    struct pool *pool = guest_pool(agent);
    size_t index = (size_t)(lane - pool->lanes);
    swap_atomic(&lane->cursor, 0, CURSOR_NONE);
    lane->vpid = self.vpid;
    lane->pid_namespace = thread_pid_namespace(agent, self);
    // Pairs with the tracer's acquire in pool_scan().
    __atomic_fetch_or(&pool->lanes_used[index / 64], 1ULL << index % 64, __ATOMIC_RELEASE);

    bool is_foreign = lane->pid_namespace != agent->settings.pid_namespace;
    if (thread_is_unfollowed(agent, self))
        swap_atomic(&lane->verdict, LANE_UNDECIDED, LANE_MUTED);
    else if (agent->settings.asks_verdicts || is_foreign)
        request_send(agent, self, REQUEST_VERDICT, index, 0);
    swap_atomic(&lane->verdict, LANE_UNDECIDED, LANE_RECORDING);
}

struct lane *thread_find_lane_slowly(struct agent *agent)
{
    // The lane may only be off its first place.
    int64_t offset = agent->key_base ? agent->known_tid_offset : 0;
    struct lane *lane = offset ? find(agent, cpu_thread_word(offset)) : NULL;
    if (lane && lane->verdict && !lane->sharing)
        return lane;

    struct identity self = thread_identify(agent);
    lane = find(agent, self.vtid);
    if (!lane)
        lane = claim(agent, self.vtid);
    if (!lane)
        return NULL;
    // The parent of a vfork runs again only when its child has left.
    if (lane->sharing == LANE_SHARED_UNTIL_EXEC && guest_may(agent, CALL_GET_IDS))
        lane->sharing = LANE_ALONE;
    if (!lane->verdict)
        set_up(agent, lane, self);
    return lane;
}
