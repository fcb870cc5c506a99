// CLOCK_MONOTONIC, the clock of every trace.
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US 1000L
#define NS_PER_MS 1000000L
#define NS_PER_S 1000000000L

static inline uint64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

// The processor time that the calling thread has used.
static inline uint64_t clock_thread_ns(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

static inline struct timespec clock_timespec(uint64_t duration_ns)
{
    return (struct timespec){(time_t)(duration_ns / NS_PER_S), (long)(duration_ns % NS_PER_S)};
}

static inline void clock_sleep_ns(uint64_t duration_ns)
{
    struct timespec duration = clock_timespec(duration_ns);
    nanosleep(&duration, NULL);
}
