// Generated code unregisters the rseq area, and signals then interrupt traced calls.
// build: cc -O2 -g {src} -o {out}
// trace: work
// expect: work calls=502000 returns=502000
#include "../case.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/time.h>

enum { TICKS = 2000 };

static volatile sig_atomic_t ticks;

static void on_alarm(int number)
{
    if (ticks < TICKS)
        ticks += work(number) != 0;
}

static void unregister(void)
{
    // mov %rcx, %r10; mov %r8, %rax; syscall; ret
    static const unsigned char code[] = {0x49, 0x89, 0xca, 0x4c, 0x89, 0xc0, 0x0f, 0x05, 0xc3};
    void *page =
        mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!mprotect(memcpy(page, code, sizeof code), sizeof code, PROT_READ | PROT_EXEC));
    long (*call)(void *, long, long, long, long) = page;
    CHECK(!call((char *)__builtin_thread_pointer() + __rseq_offset, sizeof(struct rseq),
                RSEQ_FLAG_UNREGISTER, RSEQ_SIG, SYS_rseq));
}

int main(void)
{
    work_times(100000);
    unregister();
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    work_times(400000);
    while (ticks < TICKS)
        continue;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    puts("ok");
}
