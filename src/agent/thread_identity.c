#include "agent/thread_identity.h"

#include <linux/fcntl.h>
#include <linux/stat.h>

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
