#include "inject/uninstall.h"

#include "abi/calls.h"
#include "inject/heap_grants.h"
#include "inject/install.h"
#include "inject/open_calls.h"
#include "process/memory.h"
#include "process/proc.h"
#include "process/remote_call_thread.h"
#include "process/seccomp.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_OLD_SESSIONS = 64, MAX_ROUNDS = 8 };

static struct error *change_mapping(const struct target *target, struct tracee *tracee, long number,
                                    uint64_t remote_addr, uint64_t size, uint64_t third)
{
    // The last three matter to mmap alone.
    uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
    return install_syscall(target, tracee, number,
                           (uint64_t[6]){remote_addr, size, third, flags, UINT64_MAX});
}

// Dropping a private page brings back the file's, so it must hold nothing else.
static struct error *share_pages(const struct target *target, struct tracee *tracee,
                                 const struct writes *writes)
{
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    vec_each (mapping, &target->maps) {
        struct range touched = {UINT64_MAX, 0};
        for (size_t i = 0; maps_is_code(mapping) && i < writes->count; i++) {
            uint64_t start = writes->items[i].remote_addr, end = start + writes->items[i].size;
            if (start >= mapping->address && end <= mapping->end)
                touched = (struct range){start < touched.start ? start : touched.start,
                                         end > touched.end ? end : touched.end};
        }
        touched =
            (struct range){touched.start & ~page_mask, (touched.end + page_mask) & ~page_mask};
        if (touched.end && text_equals_file(target, mapping, touched.start, touched.end))
            error_free(change_mapping(target, tracee, SYS_madvise, touched.start,
                                      touched.end - touched.start,
                                      MADV_DONTNEED)); // refused if locked
    }
    return NULL;
}

static bool is_in_use(const struct target *target, const struct stop_all *stopped,
                      const struct ledger_head *old)
{
    // From the vDSO a thread may be on its way there: in the thunk, or reading the clock for the
    // agent.
    const struct mapping *mapping = maps_at(&target->maps, target->vdso.gadget);
    vec_each (position, &stopped->positions)
        if (target_is_in_arenas(old, position->pc) ||
            vdso_is_in_thunk(&target->vdso, position->pc) ||
            (maps_at(&target->maps, position->pc) == mapping && position->pc_addr))
            return true;
    return false;
}

// The program may have put back code that it copied while that session's probes were in it.
static bool has_jumps(const struct target *target, uint64_t agent, const struct ledger_head *old)
{
    for (uint32_t i = 0; i < old->batch_count; i++) {
        struct patch_batch batch;
        uint64_t remote_addr = agent + LEDGER_OFFSET + offsetof(struct ledger, batches);
        if (error_discard(memory_read(target->memory_fd, remote_addr + i * sizeof batch, &batch,
                                      sizeof batch)) ||
            patches_are_present(target, &batch))
            return true;
    }
    return false;
}

static struct error *free_old_sessions(struct target *target, const struct stop_all *stopped,
                                       struct tracee *tracee)
{
    for (int count = 0; target->ledger.previous && count < MAX_OLD_SESSIONS; count++) {
        uint64_t agent = target->ledger.previous;
        struct ledger_head old;
        TRY(target_read_ledger(target, agent, &old));
        if (!old.is_ended || is_in_use(target, stopped, &old))
            return NULL;
        target->ledger.previous = old.previous;
        TRY(target_store_ledger(target));
        TRY(change_mapping(target, tracee, SYS_munmap, old.pool_addr, old.pool_bytes, 0));
        // An ended session's probes need their code and the agent's state, and nothing else.
        if (old.is_rewritten || has_jumps(target, agent, &old))
            continue;
        for (uint32_t i = 0; i < old.arena_count; i++)
            TRY(change_mapping(target, tracee, SYS_munmap, old.arenas[i].remote_addr,
                               old.arenas[i].size, 0));
        TRY(change_mapping(target, tracee, SYS_munmap, agent, old.agent_bytes, 0));
    }
    return NULL;
}

// Libraries may have come and gone until the threads stopped.
static struct error *refresh(struct target *target)
{
    scoped(target) fresh = NULL;
    TRY(target_open(target->pid, target->tid, &fresh));
    if (fresh->agent != target->agent || fresh->ledger.pool_inode != target->ledger.pool_inode)
        return error_os(ESRCH, "process %d has executed another program", target->pid);
    struct maps old = target->maps;
    target->maps = fresh->maps;
    fresh->maps = old;
    target->vdso = fresh->vdso;
    target->ledger.is_ended = fresh->ledger.is_ended;
    return NULL;
}

// Removes what it can. The probes that stay are idle, and keep their code for good.
static struct error *remove_all(struct target *target, struct stop_all *stopped)
{
    struct error *first = NULL;
    for (size_t number = target->batches.count; number--;) {
        struct error *error =
            target->batches.items[number].is_live ? patches_remove(target, number, stopped) : NULL;
        target->ledger.is_rewritten |= error != NULL;
        if (first)
            error_free(error);
        else
            first = error;
    }
    return first;
}

static struct error *release_memory(struct target *target, struct stop_all *stopped)
{
    struct tracee *tracee = remote_call_thread_pick(stopped, target_is_go(target));
    if (!tracee)
        return NULL;
    uint32_t denied;
    TRY(memory_read(target->memory_fd,
                    target->agent + offsetof(struct agent, settings.denied_calls), &denied,
                    sizeof denied));
    if ((denied & CALLS_TO_ENTER) && (seccomp_denied_calls(tracee) & CALLS_TO_ENTER))
        return NULL;
    scoped_vec struct writes all = {0}, writes = {0};
    vec_each (batch, &target->batches) {
        TRY(patches_read_writes(target, batch, &writes));
        vec_each (write, &writes)
            vec_push(&all, *write);
    }
    TRY(share_pages(target, tracee, &all));
    // A thread may be in the middle of an event, which then goes nowhere.
    TRY(change_mapping(target, tracee, SYS_mmap, target->ledger.pool_addr,
                       target->ledger.pool_bytes, PROT_READ | PROT_WRITE));
    return free_old_sessions(target, stopped, tracee);
}

// From here on the probes are idle, even if they can't be removed.
static struct error *silence(struct target *target)
{
    TRY(target_set(target, settings.is_ended, true));
    TRY(heap_grants_end(target));
    return target_set(target, tid_offset, 0);
}

void uninstall_silence(pid_t pid, uint64_t pool_inode)
{
    scoped(target) target = NULL;
    if (!error_discard(target_open(pid, proc_live_thread(pid), &target)) &&
        target->ledger.pool_inode == pool_inode)
        error_free(silence(target));
}

struct error *uninstall_process(struct target *target)
{
    TRY(silence(target));
    scoped_stop_all stopped = {0};
    TRY(stop_all_begin(&stopped, target->pid, target->memory_fd, &target->maps));
    target->tid = stopped.threads.items[0].tid;
    TRY(refresh(target));
    if (target->ledger.is_ended)
        return NULL; // a guardian and the next graft have both set out to do it
    TRY(target_set(target, tid_offset, 0));

    scoped(error) failure = remove_all(target, &stopped);
    TRY(open_calls_retire(target));
    target->ledger.is_ended = true;
    TRY(target_store_ledger(target));
    // Remote calls come last, since a thread that runs one may take a signal.
    if (target->vdso.note.magic)
        TRY(release_memory(target, &stopped));
    return take(failure);
}

// Says whether the process had a session that was not ended.
static bool leave_if_pooled(pid_t pid, uint64_t pool_inode,
                            const struct uninstall_observer *observer, struct error **failure)
{
    scoped(target) target = NULL;
    if (!target_maps_pool(pid, pool_inode))
        return false;
    scoped(error) error = target_open(pid, proc_live_thread(pid), &target);
    if (!error && (target->ledger.pool_inode != pool_inode || target->ledger.is_ended))
        return false;
    if (!error)
        error = silence(target);
    if (!error && observer)
        observer->before_leaving(observer, target);
    if (!error)
        error = uninstall_process(target);
    if (error && !*failure && error->os_code != ESRCH &&
        ((target && target->ledger.is_ended) || target_maps_pool(pid, pool_inode)))
        *failure =
            error_context(take(error), "process %d keeps graft's probes, which are idle now", pid);
    return true;
}

// Its mappings are hidden too, so it would pass for a process that has no pool.
static struct error *check_access(pid_t pid)
{
    scoped_fd memory_fd = -1;
    scoped(error) error = memory_open(proc_live_thread(pid), &memory_fd);
    if (!error || (error->os_code != EACCES && error->os_code != EPERM))
        return NULL;
    return error_hint(
        error_new("process %d keeps graft's probes: it no longer allows access to its memory", pid),
        "they record nothing more; a graft that runs as root can take them out");
}

struct error *uninstall_pool(pid_t first_pid, uint64_t pool_inode,
                             const struct uninstall_observer *observer)
{
    struct error *failure = NULL;
    leave_if_pooled(first_pid, pool_inode, observer, &failure);
    // A child may fork again before it is reached.
    scoped_vec struct pids pids = {0};
    for (int round = 0, found = 1; found && (!failure || !round) && round < MAX_ROUNDS &&
                                   (!observer || observer->is_used(observer));
         round++) {
        found = 0;
        proc_list_processes(&pids);
        vec_each (pid, &pids)
            found += *pid != getpid() && (*pid != first_pid || !failure) &&
                     leave_if_pooled(*pid, pool_inode, observer, &failure);
    }
    return !failure && observer && observer->is_used(observer) ? check_access(first_pid) : failure;
}
