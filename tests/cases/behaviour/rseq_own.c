// The program arms a restartable sequence to learn whether it was preempted, and later gives up the
// C library's area. graft must neither clear the first nor go on using the second.
// build: cc -O2 -g {src} -o {out}
// trace: work
// expect: work calls=300000 returns=300000
#include "../case.h"

#include <sys/resource.h>
#include <sys/rseq.h>
#include <sys/syscall.h>

enum { CALLS = 100000 };

static const uint32_t signed_handler[2] = {RSEQ_SIG};

static long switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

int main(void)
{
    volatile struct rseq *area =
        (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    static struct rseq_cs empty;
    empty.abort_ip = (uintptr_t)&signed_handler[1];
    CHECK(__rseq_size);

    for (long i = 0; i < CALLS; i++) {
        work(i);
        CHECK(!area->rseq_cs);
    }

    // The kernel clears it at a switch, and at times for work of its own.
    long before = switches(), cleared = 0;
    for (long i = 0; i < CALLS; i++) {
        area->rseq_cs = (uintptr_t)&empty;
        work(i);
        cleared += !area->rseq_cs;
    }
    area->rseq_cs = 0;
    CHECK(cleared < switches() - before + CALLS / 10);

    CHECK(syscall(SYS_rseq, area, sizeof *area, RSEQ_FLAG_UNREGISTER, RSEQ_SIG) == 0);
    work_times(CALLS);
    puts("ok");
}
