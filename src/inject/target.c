#include "inject/target.h"

#include "process/memory.h"
#include "process/proc.h"

#include <string.h>

_Static_assert(sizeof(struct patch_write) == sizeof(struct ledger_write) &&
                   offsetof(struct patch_write, bytes) == offsetof(struct ledger_write, bytes) &&
                   offsetof(struct patch_write, size) == offsetof(struct ledger_write, size),
               "the agent reads the writes");

void target_free(struct target *target)
{
    fd_cleanup(&target->memory_fd);
    maps_fini(&target->maps);
    vec_fini(&target->batches);
    free(target);
}

struct error *target_read_ledger(const struct target *target, uint64_t agent,
                                 struct ledger_head *head)
{
    TRY(memory_read(target->memory_fd, agent + LEDGER_OFFSET, head, sizeof *head));
    if (head->arena_count > LEDGER_MAX_ARENAS || head->batch_count > LEDGER_MAX_BATCHES)
        return error_new("it has overwritten graft's records of it");
    return NULL;
}

static uint64_t batches_addr(const struct target *target)
{
    return target->agent + LEDGER_OFFSET + offsetof(struct ledger, batches);
}

static bool is_agent_of(const struct target *target, uint64_t agent, const struct mapping *pool)
{
    uint64_t pool_addr;
    struct ledger_head head;
    return !error_discard(memory_read(target->memory_fd, agent + offsetof(struct agent, pool),
                                      &pool_addr, sizeof pool_addr)) &&
           pool_addr == pool->address && !error_discard(target_read_ledger(target, agent, &head)) &&
           head.pool_addr == pool_addr && head.pool_inode == pool->inode && !head.is_ended;
}

// For want of the note. The agent's first page has flags of its own, so a mapping ends with it.
static uint64_t search_for_agent(const struct target *target)
{
    vec_each (pool, &target->maps) {
        if (!target_is_pool(pool, pool->inode))
            continue;
        vec_each (mapping, &target->maps)
            if (!mapping->inode && mapping->is_writable &&
                is_agent_of(target, mapping->end - LAYOUT_PAGE_BYTES, pool))
                return mapping->end - LAYOUT_PAGE_BYTES;
    }
    return 0;
}

// The two ledgers agree up to this member.
static struct error *check_first_release(const struct target *target)
{
    uint64_t agent = target->vdso.first_release_agent;
    uint32_t is_ended = true;
    if (agent)
        TRY(memory_read(target->memory_fd,
                        agent + LEDGER_OFFSET + offsetof(struct ledger_head, is_ended), &is_ended,
                        sizeof is_ended));
    return is_ended ? NULL
                    : error_hint(error_new("an earlier release of graft has its probes in it"),
                                 "end that graft; if it was killed, attach with it once more");
}

struct error *target_open(pid_t pid, pid_t tid, struct target **out)
{
    scoped(target) target = xcalloc(1, sizeof *target);
    *target = (struct target){.pid = pid, .tid = tid, .memory_fd = -1};
    TRY(memory_open(tid, &target->memory_fd));
    TRY(maps_read(tid, &target->maps));
    TRY(vdso_read(target->memory_fd, &target->maps, &target->vdso));
    TRY(check_first_release(target));
    target->agent = target->vdso.note.magic ? target->vdso.note.agent : search_for_agent(target);
    if (target->agent) {
        TRY(target_read_ledger(target, target->agent, &target->ledger));
        vec_reserve(&target->batches, target->ledger.batch_count);
        target->batches.count = target->ledger.batch_count;
        TRY(memory_read(target->memory_fd, batches_addr(target), target->batches.items,
                        target->batches.count * sizeof(struct patch_batch)));
    }
    *out = take(target);
    return NULL;
}

struct error *target_check_vdso(const struct target *target)
{
    return target->vdso.note.magic ? NULL
                                   : error_new("it has unmapped its vDSO, which graft needs");
}

struct error *target_store_ledger(struct target *target)
{
    target->ledger.batch_count = (uint32_t)target->batches.count;
    TRY(memory_write(target->memory_fd, batches_addr(target), target->batches.items,
                     target->batches.count * sizeof(struct patch_batch)));
    return memory_write(target->memory_fd, target->agent + LEDGER_OFFSET, &target->ledger,
                        sizeof target->ledger);
}

struct code_writer target_code_writer(const struct target *target)
{
    return code_writer_for(target->pid, target->tid, target->memory_fd);
}

struct error *target_write_code(const struct target *target, uint64_t remote_addr,
                                const void *bytes, size_t size)
{
    scoped_code_writer writer = target_code_writer(target);
    return code_writer_write(&writer, remote_addr, bytes, size);
}

bool target_is_go(const struct target *target)
{
    uint8_t is_go;
    return !error_discard(memory_read(target->memory_fd,
                                      target->agent + offsetof(struct agent, settings.is_go),
                                      &is_go, sizeof is_go)) &&
           is_go;
}

bool target_is_in_arenas(const struct ledger_head *head, uint64_t remote_addr)
{
    for (uint32_t i = 0; i < head->arena_count; i++)
        if (remote_addr - head->arenas[i].remote_addr < head->arenas[i].size)
            return true;
    return false;
}

void target_read_maps(pid_t pid, struct maps *maps)
{
    if (!error_discard(maps_read(pid, maps)))
        return;
    pid_t tid = proc_live_thread(pid); // its first thread may have exited
    if (!tid || tid == pid || error_discard(maps_read(tid, maps)))
        maps->count = 0;
}

bool target_is_pool(const struct mapping *mapping, uint64_t pool_inode)
{
    return mapping->inode == pool_inode && strstr(mapping->path, "memfd:" POOL_FILE_NAME);
}

bool target_maps_pool(pid_t pid, uint64_t pool_inode)
{
    scoped_maps maps = {0};
    target_read_maps(pid, &maps);
    vec_each (mapping, &maps)
        if (target_is_pool(mapping, pool_inode))
            return true;
    return false;
}

struct error *target_hold_thread(const struct target *target, struct tracee *tracee)
{
    TRY(tracee_seize(tracee, target->pid, target->tid));
    return tracee_await_stop(tracee);
}
