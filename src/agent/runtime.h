// What the agent has in place of libc: atomics, the clock, memory and waits.
//
// The agent may run at any instruction of the traced process, inside any signal handler, on a small
// stack, and may be abandoned half-way by a longjmp. So it uses no libc, heap, lock, vector
// register or global variable, and it never ends the process: it counts what it loses.
#pragma once

#include "abi/agent.h"
#include "abi/calls.h"
#include "cpu.h"

#include <linux/errno.h>
#include <stddef.h>

#define load_relaxed(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define load_acquire(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define store_relaxed(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)
#define store_release(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)
#define add_atomic(place, value) __atomic_add_fetch(place, value, __ATOMIC_ACQ_REL)
#define swap_atomic(place, expected, desired) __sync_bool_compare_and_swap(place, expected, desired)

// Tells the static analyzer that a system call has filled `array`. Zeroing a large array instead
// would call memset(), which is not here.
#define FILLED_BY_KERNEL(array) __asm__("" : "=m"(array))

#define SELDOM __attribute__((noinline, cold))

static inline struct pool *runtime_pool(const struct agent *agent)
{
    return (struct pool *)agent->pool;
}

static inline bool runtime_may(const struct agent *agent, enum agent_call call)
{
    return !(load_relaxed(&agent->settings.denied_calls) & call);
}

static inline bool runtime_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

static inline uint64_t runtime_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void runtime_copy(void *to, const void *from, size_t size);

uint64_t runtime_ticks(const struct agent *agent);
// Changes for good to the tracer's coarse clock, which needs neither the counter nor the vDSO.
void runtime_use_heartbeat(struct agent *agent);

uint64_t runtime_thread_pointer(const struct agent *agent);

// Holds back signals. Those of faults stay open: the kernel would kill a thread that blocks one.
void runtime_hold_signals(uint64_t *mask_before);
void runtime_release_signals(const uint64_t *mask_before);

// Returns zeroed private memory, or 0.
uint64_t runtime_map_data(size_t size);

// Returns the descriptor of a file that can be sealed and mapped as code, or a negated errno.
long runtime_make_memory_file(const char *name);

// Copies through the kernel, so it can't fault. Says whether all of it was readable.
bool runtime_read(const struct agent *agent, int32_t vtid, void *to, uint64_t from, size_t size);

// As process_vm_readv(). The caller has checked that it may.
struct iovec;
long runtime_read_pages(int32_t vtid, const struct iovec *local, const struct iovec *pages,
                        size_t count);

// The state of one wait for the tracer, across calls of runtime_wait(). It starts zeroed.
struct timeout {
    uint64_t sign_of_life, waited_us;
};

// Sleeps until the tracer wakes the thread, which it does when it changes `word` from `value`.
// Returns false once `sign_of_life` has been the same for two seconds, and from then on at once,
// until it changes; `gave_up` remembers that.
bool runtime_wait(struct agent *agent, struct timeout *timeout, const uint32_t *word,
                  uint32_t value, uint64_t sign_of_life, uint64_t *gave_up);
