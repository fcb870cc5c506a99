// Lets a program see whether graft reads a string with a system call or from its cache of pages.
#pragma once

#include "../../cases/withdraw.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/rseq.h>
#include <ucontext.h>

enum { SYSCALL_BYTES = 2 };

static __thread volatile char selector;
static __thread volatile int first_syscall; // under MAKES_NO_SYSCALL()

static void on_syscall(int number, siginfo_t *info, void *context)
{
    selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    first_syscall = info->si_syscall;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] -= SYSCALL_BYTES;
}

// Each thread that asks is_cached() calls this first, and so does the child of a fork.
static inline void watch_syscalls(void)
{
    sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = on_syscall, .sa_flags = SA_SIGINFO},
              NULL);
    CHECK(__rseq_size);
    CHECK(!prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector));
}

#define MAKES_NO_SYSCALL(call)                                                                     \
    ({                                                                                             \
        selector = SYSCALL_DISPATCH_FILTER_BLOCK;                                                  \
        call;                                                                                      \
        int is_quiet_ = selector == SYSCALL_DISPATCH_FILTER_BLOCK;                                 \
        selector = SYSCALL_DISPATCH_FILTER_ALLOW;                                                  \
        is_quiet_;                                                                                 \
    })

static inline int is_cached(const char *text)
{
    return MAKES_NO_SYSCALL(note(text));
}

// It sleeps now and then, to leave graft a processor.
static inline int gets_cached(const char *text, long most_calls)
{
    for (long calls = 1; calls <= most_calls; calls++) {
        if (is_cached(text))
            return 1;
        if (calls % 256 == 0)
            usleep(1000);
    }
    return 0;
}

static inline void await_cached(const char *text)
{
    CHECK(gets_cached(text, 5000000));
}

static inline char *map_pages(long count)
{
    char *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

static inline void await_start(void)
{
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    getchar();
}

// Its calls are the ones whose values a test looks at.
TRACED int checked(const char *text)
{
    __asm__ volatile("" : : "r"(text) : "memory");
    return 2;
}
