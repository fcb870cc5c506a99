#include "inject/install.h"

#include "abi/calls.h"
#include "abi/heap.h"
#include "arch/host.h"
#include "inject/open_calls.h"
#include "process/denial.h"
#include "process/memory.h"
#include "process/proc.h"
#include "process/seccomp.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

extern const unsigned char agent_code[];
extern const unsigned long agent_code_size;

enum { FIRST_ARENA_BYTES = 2 << 20, MAX_ERRNO = 4095 };
enum {
    EVIDENCE_OFFSET = (LEDGER_OFFSET + sizeof(struct ledger) + 0xffff) / 0x10000 * 0x10000,
    HEAP_OFFSET = EVIDENCE_OFFSET + (sizeof(struct evidence) + 0xffff) / 0x10000 * 0x10000,
    TABLES_OFFSET = HEAP_OFFSET + (sizeof(struct heap_cache) + 0xffff) / 0x10000 * 0x10000,
};

static struct agent_exports agent_exports(void)
{
    struct agent_exports exports;
    memcpy(&exports, agent_code, sizeof exports);
    return exports;
}

// `cause` is the errno of the call, or 0.
static struct error *run_syscall(const struct target *target, struct tracee *tracee, long number,
                                 const uint64_t arguments[static 6], uint64_t *result, int *cause)
{
    struct remote_call remote_call = {.gadget = target->vdso.gadget, .number = number};
    memcpy(remote_call.arguments, arguments, sizeof remote_call.arguments);
    long returned = 0;
    TRY(tracee_run(tracee, target->memory_fd, &remote_call, NULL, &returned));
    *result = (uint64_t)returned;
    *cause = returned < 0 && returned >= -MAX_ERRNO ? (int)-returned : 0;
    return NULL;
}

struct error *install_syscall(const struct target *target, struct tracee *tracee, long number,
                              const uint64_t arguments[static 6])
{
    int cause;
    TRY(run_syscall(target, tracee, number, arguments, &(uint64_t){0}, &cause));
    return cause ? error_os(cause, "cannot change its mappings") : NULL;
}

static struct error *map_by_remote_call(struct mapper *mapper, uint64_t remote_addr, uint64_t size,
                                        bool is_data, uint64_t *mapped)
{
    struct remote_mapper *self = (struct remote_mapper *)mapper;
    uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | (remote_addr ? MAP_FIXED_NOREPLACE : 0);
    uint64_t arguments[6] = {remote_addr, size, PROT_READ | (is_data ? PROT_WRITE : PROT_EXEC),
                             flags, UINT64_MAX};
    int cause;
    TRY(run_syscall(self->target, self->tracee, SYS_mmap, arguments, mapped, &cause));
    if (cause && is_data)
        return error_os(cause, "cannot map graft's memory in it");
    return cause ? denial_of_executable_memory(cause) : NULL;
}

struct remote_mapper install_mapper(struct target *target, struct tracee *tracee)
{
    return (struct remote_mapper){{map_by_remote_call}, target, tracee};
}

struct pool_opener {
    struct remote_call_observer observer;
    const struct target *target;
    const struct pool_geometry *geometry;
    struct shared_pool *pool;
};

static struct error *open_pool(struct remote_call_observer *observer, long number, long result)
{
    struct pool_opener *opener = (struct pool_opener *)observer;
    if (number != SYS_memfd_create || result < 0 || opener->pool)
        return NULL;
    return shared_pool_new(opener->target->pid, opener->target->tid, (int)result, opener->geometry,
                           &opener->pool);
}

static struct range find_main_stack(const struct target *target)
{
    // The kernel keeps at least this much free below it.
    const uint64_t gap = 128 << 20;
    const struct mapping *stack = maps_named(&target->maps, "[stack]");
    struct rlimit limit = {0};
    prlimit(target->tid, RLIMIT_STACK, NULL, &limit);
    if (!stack)
        return (struct range){0};
    return (struct range){stack->end - (limit.rlim_cur < gap ? limit.rlim_cur : gap), stack->end};
}

// Under a limit, the pool must leave the program nearly all of its address space; and it is a file.
static void fit_geometry(pid_t tid, struct pool_geometry *geometry)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY}, file;
    prlimit(tid, RLIMIT_AS, NULL, &space);
    getrlimit(RLIMIT_FSIZE, &file);
    while (geometry->buffer_count > 4 &&
           (pool_bytes(geometry) > space.rlim_cur / 32 || pool_bytes(geometry) > file.rlim_max)) {
        geometry->buffer_count /= 2;
        geometry->tally_bytes /= geometry->tally_bytes > 16 * TALLY_CHUNK_BYTES ? 2 : 1;
    }
}

static struct error *describe_process(const struct target *target, const struct tracee *tracee,
                                      struct agent_start *start)
{
    struct agent_settings *settings = &start->settings;
    // Before an exec, the last program's agent may have seen the filter that graft can't read.
    uint32_t denied = seccomp_denied_calls(tracee);
    if (denied != CALLS_ALL || !settings->denied_calls)
        settings->denied_calls = denied;
    if (settings->denied_calls & CALLS_TO_ENTER)
        return error_hint(
            error_new("its seccomp filter may forbid the system calls that graft needs in it"),
            "start it under graft, or use 'graft shim'%s",
            geteuid() ? "; as root graft can read the filter" : "");
    struct proc_status status;
    TRY(proc_status(target->tid, &status));
    start->vpid = status.vpid;
    scoped_vec struct pids tids = {0};
    proc_list_threads(target->pid, &tids);
    start->registers_barriers = tids.count == 1 && !status.seccomp_mode;
    start->pid_namespace = proc_pid_namespace(target->tid);
    settings->pid_namespace = proc_pid_namespace(0);
    settings->has_thread_pointer_register = host_has_thread_pointer_register();
    settings->main_stack = find_main_stack(target);
    return NULL;
}

static struct error *open_ledger(struct target *target, const struct agent_start *start,
                                 const struct shared_pool *pool, uint64_t agent)
{
    struct agent state;
    TRY(memory_read(target->memory_fd, agent, &state, offsetof(struct agent, settings)));
    struct ledger_head *ledger = &target->ledger;
    ledger->previous = target->vdso.note.agent;
    ledger->agent_bytes = start->agent_bytes;
    ledger->pool_inode = pool->inode;
    ledger->pool_addr = state.pool;
    ledger->pool_bytes = start->pool_bytes;
    ledger->owner_pid = getpid();
    ledger->owner_start_time = proc_start_time(getpid());
    ledger->owner_pid_namespace = start->settings.pid_namespace;
    target->agent = target->vdso.note.agent = agent;
    target->vdso.note.records = state.records;
    return target_store_ledger(target);
}

struct error *install_agent(struct target *target, struct tracee *tracee,
                            struct agent_settings settings, struct pool_geometry geometry,
                            struct shared_pool **pool)
{
    fit_geometry(target->tid, &geometry);
    struct agent_start start = {
        .agent_bytes = TABLES_OFFSET + UNWIND_ROW_TABLES * UNWIND_ROW_TABLE_BYTES +
                       (settings.is_go ? SIDE_STACKS << SIDE_STACK_BITS : 0),
        .pool_bytes = pool_bytes(&geometry),
        .heap_cache = HEAP_OFFSET,
        .settings = settings,
    };
    TRY(describe_process(target, tracee, &start));
    struct vdso *vdso = &target->vdso;
    scoped_code_writer writer = target_code_writer(target);
    TRY(vdso_make(&writer, &target->maps, vdso));
    TRY(open_calls_close_leftovers(target));
    start.records = vdso->note.records;
    start.settings.buffer_bytes = geometry.buffer_bytes;
    start.settings.buffer_count = geometry.buffer_count;
    start.settings.tally_bytes = geometry.tally_bytes;
    start.settings.resident = (struct range){vdso->code_start, vdso->code_end};
    start.settings.vdso_clock = vdso->clock_gettime;
    start.settings.thunk_landings = (uint8_t)vdso->landings;
    if (settings.clock == AGENT_CLOCK_VDSO && !vdso->clock_gettime)
        start.settings.clock = AGENT_CLOCK_HEARTBEAT;

    target->ledger = (struct ledger_head){0};
    target->batches.count = 0;
    struct remote_mapper mapper = install_mapper(target, tracee);
    TRY(code_arenas_map(target, &mapper.mapper, 0, FIRST_ARENA_BYTES));
    struct arena_record *home = &target->ledger.arenas[0];
    home->used = agent_code_size;
    start.settings.own_code =
        (struct range){home->remote_addr, home->remote_addr + agent_code_size};
    start.settings.own_unwind_table = home->remote_addr + agent_exports().unwind_table;
    start.settings.evidence = EVIDENCE_OFFSET;
    start.settings.unwind_row_tables = TABLES_OFFSET;
    TRY(code_writer_write(&writer, home->remote_addr, agent_code, agent_code_size));

    struct remote_call remote_call = {
        .gadget = vdso->gadget,
        .entry = home->remote_addr + agent_exports().remote_call,
        .function = home->remote_addr + agent_exports().start,
        .argument = &start,
        .argument_size = sizeof start,
    };
    struct pool_opener opener = {{open_pool}, target, &geometry, NULL};
    long agent = 0;
    scoped(error) failure =
        tracee_run(tracee, target->memory_fd, &remote_call, &opener.observer, &agent);
    scoped(shared_pool) opened = opener.pool;
    if (failure)
        return take(failure);
    if (agent < 0 || !opened)
        return error_os(agent < 0 ? (int)-agent : EIO, "cannot map graft's memory in it");
    TRY(open_ledger(target, &start, opened, (uint64_t)agent));
    TRY(vdso_store_note(&writer, vdso));
    *pool = take(opened);
    return NULL;
}

struct error *install_spawn_provider(const struct target *target, struct tracee *tracee,
                                     long *cause)
{
    uint64_t code = target->ledger.arenas[0].remote_addr;
    struct remote_call remote_call = {
        .gadget = target->vdso.gadget,
        .entry = code + agent_exports().remote_call,
        .function = code + agent_exports().spawn,
        .argument = &target->agent,
        .argument_size = sizeof target->agent,
    };
    return tracee_run(tracee, target->memory_fd, &remote_call, NULL, cause);
}

uint64_t install_heap_cache(const struct target *target)
{
    return target->agent + HEAP_OFFSET;
}

struct stub_target install_stub_target(const struct target *target, const struct shared_pool *pool,
                                       bool feeds_lttng)
{
    uint32_t hit = feeds_lttng ? agent_exports().provider_hit : agent_exports().hit;
    return (struct stub_target){
        .agent_addr = target->agent,
        .agent_hit_addr = target->ledger.arenas[0].remote_addr + hit,
        .heap_cache_addr = install_heap_cache(target),
        .buffer_bytes = pool->geometry.buffer_bytes,
        .buffer_count = pool->geometry.buffer_count,
        .tally_bytes = pool->geometry.tally_bytes,
    };
}
