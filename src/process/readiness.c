#include "process/readiness.h"

#include "base/clock.h"
#include "process/memory.h"
#include "process/proc.h"

#include <link.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FLAG_FORKED_WITHOUT_EXEC = 0x40,
    FORK_SETTLES_NS = 30 * NS_PER_MS,
    MAX_SEGMENTS = 64,
    MAX_DYNAMIC_ENTRIES = 4096,
};

bool readiness_has_not_executed(pid_t pid)
{
    enum { FLAGS_AFTER_NAME = 7 };
    return proc_stat_number(pid, FLAGS_AFTER_NAME) & FLAG_FORKED_WITHOUT_EXEC;
}

bool readiness_borrows_memory(pid_t pid)
{
    struct proc_status status;
    if (!readiness_has_not_executed(pid) || error_discard(proc_status(pid, &status)))
        return false;
    long order = syscall(SYS_kcmp, pid, status.parent, KCMP_VM, 0, 0);
    if (order >= 0)
        return order == 0;
    // Without kcmp: the thread that made it sleeps, uninterruptibly, until the exec.
    scoped_vec struct pids tids = {0};
    proc_list_threads(status.parent, &tids);
    vec_each (tid, &tids)
        if (!error_discard(proc_status(*tid, &status)) && status.state == 'D')
            return true;
    return false;
}

bool readiness_has_just_forked(struct identity identity)
{
    return identity_age_ns(identity) < FORK_SETTLES_NS && readiness_has_not_executed(identity.pid);
}

static uint64_t find_dynamic_section(pid_t tid, int memory_fd)
{
    Elf64_Phdr segments[MAX_SEGMENTS];
    uint64_t address = memory_auxiliary_value(tid, AT_PHDR);
    uint64_t count = memory_auxiliary_value(tid, AT_PHNUM);
    if (count > MAX_SEGMENTS ||
        error_discard(memory_read(memory_fd, address, segments, count * sizeof *segments)))
        return 0;
    uint64_t bias = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_PHDR) // PT_PHDR precedes the other segments
            bias = address - segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            return bias + segment->p_vaddr;
    }
    return 0;
}

bool readiness_is_loading(pid_t pid)
{
    pid_t tid = proc_live_thread(pid);
    scoped_fd memory_fd = -1;
    if (error_discard(memory_open(tid, &memory_fd)))
        return false;
    if (!memory_auxiliary_value(tid, AT_ENTRY))
        return true; // the kernel is still in the exec
    uint64_t address =
        memory_auxiliary_value(tid, AT_BASE) ? find_dynamic_section(tid, memory_fd) : 0;
    for (int i = 0; address && i < MAX_DYNAMIC_ENTRIES; i++, address += sizeof(Elf64_Dyn)) {
        Elf64_Dyn entry;
        if (error_discard(memory_read(memory_fd, address, &entry, sizeof entry)) ||
            entry.d_tag == DT_NULL)
            break;
        struct r_debug record;
        if (entry.d_tag == DT_DEBUG)
            return error_discard(
                       memory_read(memory_fd, entry.d_un.d_ptr, &record, sizeof record)) ||
                   !record.r_map || record.r_state != RT_CONSISTENT;
    }
    return false;
}
