#include "process/rseq.h"

#include <errno.h>
#include <linux/rseq.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>

// glibc names these only from 2.35 on.
enum { GET_RSEQ_CONFIGURATION = 0x420f };
struct rseq_configuration {
    uint64_t area;
    uint32_t size, signature, flags, unused;
};

bool rseq_is_visible(void)
{
    struct utsname host;
    return uname(&host) == 0 && strverscmp(host.release, "5.13") >= 0;
}

static bool peek(pid_t tid, uint64_t remote_addr, void *words, size_t size)
{
    errno = 0;
    for (size_t at = 0; at < size && !errno; at += sizeof(long))
        memcpy((char *)words + at, &(long){ptrace(PTRACE_PEEKDATA, tid, remote_addr + at, 0)},
               sizeof(long));
    return !errno;
}

uint64_t rseq_resume_pc(pid_t tid, uint64_t pc)
{
    struct rseq_configuration configuration = {0};
    ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, tid, sizeof configuration,
           &configuration);
    uint64_t armed = 0;
    struct rseq_cs sequence = {0};
    bool is_inside =
        configuration.area &&
        peek(tid, configuration.area + offsetof(struct rseq, rseq_cs), &armed, sizeof armed) &&
        armed && peek(tid, armed, &sequence, sizeof sequence) && !sequence.flags &&
        pc - sequence.start_ip < sequence.post_commit_offset;
    return is_inside ? sequence.abort_ip : pc;
}
