// Maps the agent's memory. It runs once, in a thread that the tracer has stopped, and is complete
// in itself: if the tracer dies half-way, no descriptor is left open.
#include "abi/tally.h"
#include "agent/heap.h"

#include <linux/fcntl.h>
#include <linux/mman.h>

// The tracer sizes the file as soon as it exists. The lock lasts as long as any process has the
// mapping, which is how the tracer learns that the last one is gone.
static long map_pool(uint64_t size)
{
    long fd = runtime_make_memory_file(POOL_FILE_NAME);
    if (fd < 0)
        return fd;
    long pool = cpu_syscall(SYS_flock, fd, LOCK_SH, 0, 0, 0, 0);
    if (pool == 0)
        pool = cpu_syscall(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_NORESERVE, fd, 0);
    cpu_syscall(SYS_close, fd, 0, 0, 0, 0, 0);
    if (!runtime_failed(pool))
        cpu_syscall(SYS_madvise, pool, (long)size, MADV_DONTDUMP, 0, 0, 0);
    return pool;
}

_Static_assert(LAYOUT_PAGE_BYTES % CPU_PAGE_BYTES == 0, "a fork wipes whole pages");

static long fill(struct agent *agent, const struct agent_start *start)
{
    long result = cpu_syscall(SYS_madvise, (long)agent, CPU_PAGE_BYTES, MADV_WIPEONFORK, 0, 0, 0);
    if (result < 0)
        return result;
    runtime_copy(&agent->settings, &start->settings, sizeof start->settings);
    agent->records = start->records ? start->records : runtime_map_data(sizeof(struct records));
    if (!agent->records)
        return -ENOMEM;
    agent->settings.unwind_row_tables += (uint64_t)agent;
    agent->settings.evidence += (uint64_t)agent;
    agent->heap_cache = (uint64_t)agent + start->heap_cache;
    if (start->registers_barriers)
        heap_register();
    if (start->settings.is_go)
        agent->side_stacks =
            (uint64_t)agent + start->agent_bytes - (SIDE_STACKS << SIDE_STACK_BITS);
    result = map_pool(start->pool_bytes);
    if (runtime_failed(result))
        return result;
    agent->pool = (uint64_t)result;
    agent->buffers = (uint64_t)runtime_pool(agent)->buffers;
    agent->tally_area =
        agent->buffers + (uint64_t)start->settings.buffer_bytes * start->settings.buffer_count;
    agent->tally_chunks = (uint64_t)tally_chunks((struct tally_area *)agent->tally_area,
                                                 (uint32_t)start->settings.tally_bytes);
    agent->root_vpid = start->vpid;
    agent->inherited_pid_namespace = start->pid_namespace;
    return (long)agent;
}

long agent_start(const struct agent_start *start);

long agent_start(const struct agent_start *start)
{
    struct agent *agent = (struct agent *)runtime_map_data(start->agent_bytes);
    if (!agent)
        return -ENOMEM;
    long result = fill(agent, start);
    if (runtime_failed(result))
        cpu_syscall(SYS_munmap, (long)agent, (long)start->agent_bytes, 0, 0, 0, 0);
    return result;
}
