#include "agent/restart.h"

#include "agent/thread.h"

#include <linux/rseq.h>

// A new thread makes a few traced calls before the C library registers its area.
enum { MOST_CHECKS = 64 };

static long call_rseq(const struct agent *agent, int flags, uint32_t signature)
{
    return cpu_syscall(SYS_rseq, (long)cpu_own_thread_pointer() + agent->settings.rseq_offset,
                       agent->settings.rseq_bytes, flags, signature, 0, 0);
}

// Both calls fail, and change nothing. The first shows by EPERM that the area is registered,
// without which the second would register it. That shows by EBUSY that the signature is the usual
// one.
static enum thread_restarts ask_kernel(const struct agent *agent)
{
    uint32_t denied = load_relaxed(&agent->settings.denied_calls);
    if ((denied && !(denied & CALLS_FILTER_SEEN)) || (denied & CALL_RESTART))
        return RESTARTS_NO;
    if (call_rseq(agent, RSEQ_FLAG_UNREGISTER, (uint32_t)CALLS_OWN_MARK) != -EPERM)
        return RESTARTS_UNKNOWN;
    return call_rseq(agent, 0, RSEQ_SIGNATURE) == -EBUSY ? RESTARTS_YES : RESTARTS_NO;
}

void restart_check(const struct agent *agent, struct thread_buffer *thread_buffer)
{
    // Only a thread that the C library has started has the area, and its id where that keeps it.
    int64_t tid_offset = load_relaxed(&agent->tid_offset);
    if (thread_buffer->sharing || tid_offset <= 0 ||
        cpu_thread_word(tid_offset) != thread_buffer_vtid(thread_buffer))
        return;
    bool may_be_registered =
        cpu_thread_word(agent->settings.rseq_offset + (int64_t)offsetof(struct rseq, cpu_id)) >= 0;
    enum thread_restarts answer = may_be_registered ? ask_kernel(agent) : RESTARTS_UNKNOWN;
    if (answer == RESTARTS_UNKNOWN && ++thread_buffer->restart_checks >= MOST_CHECKS)
        answer = RESTARTS_NO;
    swap_atomic(&thread_buffer->restarts, RESTARTS_UNKNOWN, (uint8_t)answer);
}
