#include "agent/restart.h"

#include "agent/thread.h"

#include <linux/rseq.h>

void restart_check(const struct agent *agent, struct thread_buffer *thread_buffer)
{
    int64_t offset = agent->settings.rseq_offset;
    // Only a thread that the C library has started has the area, and its id where that keeps it.
    int64_t tid_offset = load_relaxed(&agent->tid_offset);
    if (thread_buffer->sharing || tid_offset <= 0 ||
        cpu_thread_word(tid_offset) != thread_buffer_vtid(thread_buffer))
        return;
    int32_t cpu = cpu_thread_word(offset + (int64_t)offsetof(struct rseq, cpu_id));
    if (cpu == RSEQ_CPU_ID_UNINITIALIZED) // the thread is only starting
        return;
    // For an area that is registered, this call changes nothing. Its error is EBUSY only if the
    // size and the signature are the registered ones too.
    uint32_t denied = load_relaxed(&agent->settings.denied_calls);
    bool is_confirmed = cpu >= 0 && (!denied || (denied & CALLS_FILTER_SEEN)) &&
                        !(denied & CALL_RESTART) &&
                        cpu_syscall(SYS_rseq, (long)cpu_own_thread_pointer() + offset,
                                    agent->settings.rseq_bytes, 0, RSEQ_SIGNATURE, 0, 0) == -EBUSY;
    swap_atomic(&thread_buffer->restarts, RESTARTS_UNKNOWN,
                is_confirmed ? RESTARTS_YES : RESTARTS_NO);
}
