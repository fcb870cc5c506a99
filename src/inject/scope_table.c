#include "inject/scope_table.h"

#include "abi/scope.h"
#include "process/memory.h"

#include <sys/resource.h>

enum { FEWEST_THREADS = 256, SHARE_OF_ADDRESS_SPACE = 32 };

// Under a limit, the table must leave the program nearly all of its address space.
static uint64_t fit_thread_count(pid_t tid)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
    prlimit(tid, RLIMIT_AS, NULL, &space);
    uint64_t count = SCOPE_MOST_THREADS;
    while (count > FEWEST_THREADS &&
           scope_table_bytes(count) > space.rlim_cur / SHARE_OF_ADDRESS_SPACE)
        count /= 2;
    return count;
}

struct error *scope_table_provide(struct target *target, const struct modules *modules,
                                  struct mapper *mapper)
{
    if (!modules->count || !plan_has_scopes(modules->probes->plan))
        return NULL;
    uint64_t remote_addr;
    TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, scope_table),
                    &remote_addr, sizeof remote_addr));
    if (remote_addr)
        return NULL;
    uint64_t count = fit_thread_count(target->tid);
    TRY(code_arenas_map_data(target, mapper, scope_table_bytes(count), &remote_addr));
    TRY(memory_write(target->memory_fd, remote_addr + offsetof(struct scope_table, thread_count),
                     &count, sizeof count));
    return target_set(target, scope_table, remote_addr);
}
