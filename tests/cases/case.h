// What many cases share. Include it first.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// A function that stays a function, under its own name.
#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa))
#endif
#ifdef __cplusplus
#define TRACED extern "C" KEEP
#else
#define TRACED KEEP
#endif

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            dprintf(STDERR_FILENO, "line %d: not %s\n", __LINE__, #condition);                     \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

TRACED long work(long x)
{
    __asm__ volatile("");
    return x * 1000 + 1;
}

// Ends a function with a call that only the thunk can follow, if the callee is not traced.
#define JUMP_TO(function, ...)                                                                     \
    do {                                                                                           \
        static __typeof__(function) *volatile pointer = function;                                  \
        return pointer(__VA_ARGS__);                                                               \
    } while (0)

static inline void work_times(long count)
{
    for (long i = 0; i < count; i++)
        CHECK(work(i) == i * 1000 + 1);
}

static inline void expect_success_of(pid_t child)
{
    int status = -1;
    CHECK(waitpid(child, &status, __WALL) == child);
    CHECK(status == 0);
}
