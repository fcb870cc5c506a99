#include "agent/mlock.h"

#include "abi/backtrace.h"
#include "abi/scope.h"
#include "abi/unwind_row.h"

#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/resource.h>

struct mapping_scan {
    const struct agent *agent;
    bool locks;
    int lock_flags;
    uint64_t total_bytes;
};

static bool holds(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

static bool is_own_code(const struct agent *agent, struct range mapping)
{
    const struct code_area *area = (const struct code_area *)load_acquire(&agent->code_areas);
    while (area && !holds(mapping, area->code))
        area = (const struct code_area *)area->previous;
    return area || holds(mapping, agent->settings.own_code.start);
}

// The kernel may have merged a mapping of the agent's data with one of the program's.
static void visit(struct mapping_scan *survey, struct range mapping)
{
    const struct agent *agent = survey->agent;
    const struct scope_table *scopes = (const struct scope_table *)agent->scope_table;
    const struct range own[] = {
        {(uint64_t)agent,
         agent->settings.unwind_row_tables + UNWIND_ROW_TABLES * UNWIND_ROW_TABLE_BYTES},
        {agent->records, agent->records + sizeof(struct records)},
        {agent->backtrace_memory,
         agent->backtrace_memory ? agent->backtrace_memory + sizeof(struct backtrace_memory) : 0},
        {(uint64_t)scopes, scopes ? (uint64_t)scopes + scope_table_bytes(scopes->thread_count) : 0},
    };
    if (mapping.start == agent->pool || is_own_code(agent, mapping) || (int64_t)mapping.start < 0)
        return;
    for (uint64_t at = mapping.start, end; at < mapping.end; at = end) {
        bool is_own = false;
        end = mapping.end;
        for (size_t i = 0; i < sizeof own / sizeof *own; i++) {
            is_own |= holds(own[i], at);
            if (at < own[i].end)
                end = runtime_min(end, at < own[i].start ? own[i].start : own[i].end);
        }
        end += -end % CPU_PAGE_BYTES;
        survey->total_bytes += is_own ? 0 : end - at;
        // Like mlockall(), this minds no mapping that can't be filled.
        if (!is_own && survey->locks)
            cpu_syscall(SYS_mlock2, (long)at, (long)(end - at), survey->lock_flags, 0, 0, 0);
    }
}

// Each line begins with START-END and a space.
static bool visit_mappings(struct mapping_scan *survey, long fd)
{
    uint64_t bounds[2] = {0};
    unsigned field = 0;
    char text[256];
    FILLED_BY_KERNEL(text);
    long count;
    cpu_syscall(SYS_lseek, fd, 0, 0, 0, 0, 0);
    while ((count = cpu_syscall(SYS_read, fd, (long)text, sizeof text, 0, 0, 0)) > 0) {
        for (const char *at = text; at < text + count; at++) {
            if (*at == '\n') {
                visit(survey, (struct range){bounds[0], bounds[1]});
                bounds[0] = bounds[1] = field = 0;
            } else if (field < 2 && (*at == '-' || *at == ' ')) {
                field++;
            } else if (field < 2) {
                bounds[field] = bounds[field] << 4 | (uint64_t)(*at - (*at > '9' ? 'a' - 10 : '0'));
            }
        }
    }
    return count == 0;
}

bool mlock_program(const struct agent *agent, int flags)
{
    if (!(flags & MCL_CURRENT) || flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) ||
        agent->settings.denied_calls)
        return false;
    long fd =
        cpu_syscall(SYS_openat, AT_FDCWD, (long)"/proc/self/maps", O_RDONLY | O_CLOEXEC, 0, 0, 0);
    if (fd < 0)
        return false;
    struct rlimit64 limit = {0};
    cpu_syscall(SYS_prlimit64, 0, RLIMIT_MEMLOCK, 0, (long)&limit, 0, 0);
    struct mapping_scan survey = {.agent = agent,
                                  .lock_flags = flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0};
    survey.locks = visit_mappings(&survey, fd) && survey.total_bytes <= limit.rlim_cur;
    if (survey.locks) {
        cpu_syscall(flags & MCL_FUTURE ? SYS_mlockall : SYS_munlockall, flags & ~MCL_CURRENT, 0, 0,
                    0, 0, 0);
        visit_mappings(&survey, fd);
    }
    cpu_syscall(SYS_close, fd, 0, 0, 0, 0, 0);
    return survey.locks;
}
