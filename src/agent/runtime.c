#include "agent/runtime.h"

#include <asm/signal.h>
#include <linux/memfd.h>
#include <linux/mman.h>
#include <linux/time.h>
#include <linux/uio.h>

// A sleep ends early only to look for a dead tracer, and thousands of threads may be sleeping.
enum { TIMEOUT_US = 2000000, SLEEP_US = 500000, SPIN_US = 30, SPINS = 1000 };
// The heartbeat stops with the tracer, so a thread that has no other clock can only count its
// sleeps.
enum { COUNTED_SLEEP_US = 10000, INTERRUPTED_SLEEP_US = 1000 };

void runtime_copy(void *to, const void *from, size_t size)
{
    uint8_t *target = to;
    const uint8_t *source = from;
    if (size < 8) {
        while (size--)
            *target++ = *source++;
        return;
    }
    for (size_t at = 0; at + 8 < size; at += 8)
        __builtin_memcpy(target + at, source + at, 8);
    __builtin_memcpy(target + size - 8, source + size - 8, 8);
}

uint64_t runtime_ticks(const struct agent *agent)
{
    if (__builtin_expect(agent->settings.clock == AGENT_CLOCK_COUNTER, 1))
        return cpu_ticks();
    if (agent->settings.clock == AGENT_CLOCK_HEARTBEAT)
        return load_relaxed(&runtime_pool(agent)->heartbeat);
    struct timespec now = {0};
    ((int (*)(int, struct timespec *))agent->settings.vdso_clock)(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void runtime_use_heartbeat(struct agent *agent)
{
    agent->settings.clock = AGENT_CLOCK_HEARTBEAT;
    store_relaxed(&agent->tid_offset, 0);
}

#define SIGNAL_BIT(number) (1ULL << ((number)-1))

void runtime_hold_signals(uint64_t *mask_before)
{
    static const uint64_t held = ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) |
                                   SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS));
    cpu_syscall(SYS_rt_sigprocmask, SIG_BLOCK, (long)&held, (long)mask_before, sizeof held, 0, 0);
}

void runtime_release_signals(const uint64_t *mask_before)
{
    cpu_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)mask_before, 0, sizeof *mask_before, 0, 0);
}

uint64_t runtime_map_data(size_t size)
{
    long address = cpu_syscall(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (runtime_failed(address))
        return 0;
    return (uint64_t)address;
}

bool runtime_read(const struct agent *agent, int32_t vtid, void *to, uint64_t from, size_t size)
{
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size};
    return runtime_may(agent, CALL_READ_MEMORY) &&
           runtime_read_pages(vtid, &local, &remote, 1) == (long)size;
}

bool runtime_wait(struct agent *agent, struct timeout *timeout, const uint32_t *word,
                  uint32_t value, uint64_t sign_of_life, uint64_t *gave_up)
{
    uint64_t sign = sign_of_life + 1;
    if (load_relaxed(&runtime_pool(agent)->is_closed) || load_relaxed(&agent->settings.is_ended) ||
        sign == load_relaxed(gave_up))
        return false;
    timeout->waited_us = sign == timeout->sign_of_life ? timeout->waited_us : 0;
    timeout->sign_of_life = sign;
    if (timeout->waited_us >= TIMEOUT_US) {
        store_relaxed(gave_up, sign);
        return false;
    }

    uint64_t before = runtime_ticks(agent);
    uint64_t sleep_us =
        agent->settings.clock == AGENT_CLOCK_HEARTBEAT ? COUNTED_SLEEP_US : SLEEP_US;
    long result = 0;
    if (runtime_may(agent, CALL_SLEEP))
        result = cpu_syscall(SYS_futex, (long)word, FUTEX_WAIT, value,
                             (long)&(struct timespec){.tv_nsec = (long)sleep_us * 1000}, 0, 0);
    else
        for (int i = 0; i < SPINS; i++)
            cpu_relax();
    // A longer gap than a sleep means that this process was stopped, as the tracer may have been
    // with it.
    uint64_t took_us = (runtime_ticks(agent) - before) * 1000 / agent->settings.ticks_per_ms;
    if (result == -ETIMEDOUT || took_us > sleep_us)
        took_us = sleep_us;
    else if (!took_us)
        took_us = result == -EINTR && sleep_us == COUNTED_SLEEP_US ? INTERRUPTED_SLEEP_US : SPIN_US;
    timeout->waited_us += took_us;
    return true;
}

// Under vm.memfd_noexec = 2, Linux 6.3 to 6.5 insist on a flag that older kernels refuse.
long runtime_make_memory_file(const char *name)
{
    enum { FLAGS = MFD_CLOEXEC | MFD_ALLOW_SEALING, NOEXEC_SEAL = 8 };
    long fd = cpu_syscall(SYS_memfd_create, (long)name, FLAGS | NOEXEC_SEAL, 0, 0, 0, 0);
    return fd < 0 ? cpu_syscall(SYS_memfd_create, (long)name, FLAGS, 0, 0, 0, 0) : fd;
}
