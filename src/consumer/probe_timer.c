#include "consumer/probe_timer.h"

#include "abi/calls.h"
#include "arch/host.h"
#include "arch/stub_trial.h"
#include "base/clock.h"
#include "consumer/pool.h"
#include "process/proc.h"
#include "process/rseq.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

extern const unsigned char agent_code[];
extern const unsigned long agent_code_size;

enum { MAX_ERRNO = 4095, AMPLE_SPACE_BYTES = 256 << 20 };
enum { ROUNDS = 7, CALLS = 32, EVENTS = 2 * CALLS };

// A container's seccomp filter may forbid these.
enum { CALLS_NOT_NEEDED = CALL_STAT | CALL_READ_MEMORY | CALLS_FILTER_SEEN };

// A flight recorder needs nobody to read it.
static const struct pool_geometry geometry = {
    .buffer_bytes = 2 * LAYOUT_PAGE_BYTES, .buffer_count = 2, .on_full = ON_FULL_OVERWRITE};

typedef void trial_function(void);

static struct agent *start_agent(long (*start)(const struct agent_start *), bool uses_counter)
{
    uint64_t pid_namespace = proc_pid_namespace(0);
    struct agent_start request = {
        .agent_bytes = sizeof(struct agent),
        .pool_bytes = pool_bytes(&geometry),
        .pid_namespace = pid_namespace,
        .vpid = getpid(),
        .settings = {.buffer_bytes = geometry.buffer_bytes,
                     .buffer_count = geometry.buffer_count,
                     .kept_buffers = geometry.buffer_count,
                     .denied_calls = CALLS_NOT_NEEDED,
                     .on_full = ON_FULL_OVERWRITE,
                     .clock = uses_counter ? AGENT_CLOCK_COUNTER : AGENT_CLOCK_VDSO,
                     .has_thread_pointer_register = host_has_thread_pointer_register(),
                     .vdso_clock = (uintptr_t)clock_gettime,
                     .pid_namespace = pid_namespace},
    };
#if __has_include(<sys/rseq.h>)
    request.settings.rseq_offset = __rseq_size ? __rseq_offset : 0;
    request.settings.rseq_bytes = rseq_area_bytes(__rseq_size);
#endif
    long result = start(&request);
    if (result < 0 && result >= -MAX_ERRNO)
        return NULL;
    // The agent has mapped an empty file, which it leaves to a tracer to size.
    struct agent *agent = (struct agent *)result;
    struct pool *pool = mmap((void *)agent->pool, request.pool_bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (pool == MAP_FAILED)
        return NULL;
    pool->is_closed = true; // so that the agent waits for no answer
    memset(pool->buffers, 0, (size_t)geometry.buffer_bytes * geometry.buffer_count);
    return agent;
}

static uint8_t *map_writable(size_t size)
{
    uint8_t *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    return code == MAP_FAILED ? NULL : code;
}

// Memory is never writable and executable at once.
static bool make_executable(void *code, size_t size)
{
    return mprotect(code, size, PROT_READ | PROT_EXEC) == 0;
}

static trial_function *set_up(bool uses_counter)
{
    // The agent takes some megabytes of addresses, which tracing may need.
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < AMPLE_SPACE_BYTES)
        return NULL;
    uint8_t *code = map_writable(agent_code_size), *trial = map_writable(STUB_TRIAL_BYTES);
    if (!code || !trial ||
        !make_executable(memcpy(code, agent_code, agent_code_size), agent_code_size))
        return NULL;
    const struct agent_exports *exports = (const struct agent_exports *)code;
    struct agent *agent = start_agent((void *)(code + exports->start), uses_counter);
    struct stub_target target = {.agent_addr = (uintptr_t)agent,
                                 .agent_hit_addr = (uintptr_t)code + exports->hit,
                                 .buffer_bytes = geometry.buffer_bytes,
                                 .buffer_count = geometry.buffer_count,
                                 .has_counter = uses_counter};
    bool is_ready = agent && !error_discard(stub_trial_write(&target, trial)) &&
                    make_executable(trial, STUB_TRIAL_BYTES);
    return is_ready ? (void *)trial : NULL;
}

static void read_clock_twice(void)
{
    clock_now_ns();
    clock_now_ns();
}

// The median round has met no cold cache, full sub-buffer or interruption.
uint64_t probe_timer_measure_ns(bool uses_counter)
{
    static trial_function *trial;
    if (!trial)
        trial = set_up(uses_counter) ?: read_clock_twice;
    uint64_t sorted_ns[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        uint64_t start_ns = clock_now_ns();
        for (int i = 0; i < CALLS; i++)
            trial();
        uint64_t round_ns = clock_now_ns() - start_ns;
        size_t at = round;
        for (; at && sorted_ns[at - 1] > round_ns; at--)
            sorted_ns[at] = sorted_ns[at - 1];
        sorted_ns[at] = round_ns;
    }
    return (sorted_ns[ROUNDS / 2] + EVENTS / 2) / EVENTS;
}
