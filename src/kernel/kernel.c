#include "kernel/kernel.h"

#include "abi/calls.h"
#include "arch/host.h"
#include "base/clock.h"
#include "base/strbuf.h"
#include "kernel/rings.h"
#include "kernel/timeline.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// The kernel takes a filter of less than a page.
enum { MOST_FILTERED_SYSCALLS = 64 };

// Where a raw_syscalls tracepoint keeps what.
struct kernel_tracepoint {
    int id;
    size_t number_offset, values_offset, values_size;
};

struct kernel {
    bool wants_switches;
    struct kernel_tracepoint enter, exit;
    struct strbuf filter;
    struct kernel_classes classes;
    struct rings rings;
    struct timeline timeline;
};

void kernel_free(struct kernel *kernel)
{
    strbuf_fini(&kernel->filter);
    kernel_classes_fini(&kernel->classes);
    rings_fini(&kernel->rings);
    timeline_fini(&kernel->timeline);
    free(kernel);
}

static struct error *find_tracepoint(struct tracefs *tracefs, const char *name,
                                     const char *values_name, struct kernel_tracepoint *tracepoint)
{
    struct tep_event *event = tracefs_find(tracefs, "raw_syscalls", name);
    const struct tep_format_field *number = event ? tep_find_field(event, "id") : NULL;
    const struct tep_format_field *values = event ? tep_find_field(event, values_name) : NULL;
    if (!number || !values || (size_t)values->size > SYSCALL_ARGUMENTS * sizeof(uint64_t))
        return error_hint(error_new("this kernel has no raw_syscalls:%s tracepoint", name),
                          "--syscall needs a kernel with CONFIG_TRACEPOINTS");
    *tracepoint = (struct kernel_tracepoint){event->id, (size_t)number->offset,
                                             (size_t)values->offset, (size_t)values->size};
    return NULL;
}

static struct error *prepare_syscalls(struct kernel *kernel, const struct strings *lists)
{
    TRY(kernel_classes_check(lists));
    __attribute__((cleanup(tracefs_close))) struct tracefs tracefs;
    TRY(tracefs_open(&tracefs));
    TRY(find_tracepoint(&tracefs, "sys_enter", "args", &kernel->enter));
    TRY(find_tracepoint(&tracefs, "sys_exit", "ret", &kernel->exit));
    kernel_classes_add(&kernel->classes, lists, &tracefs);
    if (kernel->classes.syscalls.count <= MOST_FILTERED_SYSCALLS)
        map_each (entry, &kernel->classes.syscalls)
            strbuf_format(&kernel->filter, "%sid == %d", kernel->filter.length ? " || " : "",
                          (int)entry->number);
    return NULL;
}

static struct perf_event_attr tracepoint_attributes(int id)
{
    struct perf_event_attr attributes = rings_attributes(PERF_TYPE_TRACEPOINT, (uint64_t)id);
    attributes.sample_period = 1;
    attributes.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER;
    attributes.sample_regs_user = 1ULL << host_marked_register();
    return attributes;
}

struct error *kernel_new(const struct kernel_request *request, struct kernel **out)
{
    scoped(kernel) kernel = xcalloc(1, sizeof *kernel);
    kernel->wants_switches = request->wants_switches;
    if (request->syscalls.count)
        TRY(prepare_syscalls(kernel, &request->syscalls));
    TRY(rings_init(&kernel->rings));
    // Finds out now whether it is allowed, with a filter that nothing passes.
    if (request->syscalls.count)
        TRY(rings_add(&kernel->rings, tracepoint_attributes(kernel->enter.id), getpid(),
                      "id < -1"));
    *out = take(kernel);
    return NULL;
}

// Each takes a descriptor for each processor. Where those run short, paths are unavailable.
static void watch_paths(struct kernel *kernel, pid_t tid, bool inherits)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    vec_each (tracepoint, &kernel->classes.path_tracepoints) {
        struct perf_event_attr attributes = tracepoint_attributes(tracepoint->id);
        attributes.inherit = inherits;
        if (kernel->rings.event_fds.count + kernel->rings.count < files.rlim_cur / 2)
            error_free(rings_add(&kernel->rings, attributes, tid, NULL));
    }
}

struct error *kernel_watch(struct kernel *kernel, pid_t tid, const char *name, bool inherits)
{
    struct moment naming = {.time_ns = clock_now_ns(), .tid = tid, .kind = MOMENT_NAME};
    memcpy(naming.values, name, strnlen(name, KERNEL_NAME_BYTES));
    vec_push(&kernel->timeline.moments, naming);
    struct perf_event_attr life = rings_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    life.context_switch = kernel->wants_switches;
    life.task = life.comm = true;
    life.inherit = inherits;
    TRY(rings_add(&kernel->rings, life, tid, NULL));
    watch_paths(kernel, tid, inherits);
    // Ends first, so that no start is left without one.
    const struct kernel_tracepoint *tracepoints[] = {&kernel->exit, &kernel->enter};
    for (size_t i = 0; kernel->classes.syscalls.count && i < COUNT_OF(tracepoints); i++) {
        struct perf_event_attr attributes = tracepoint_attributes(tracepoints[i]->id);
        attributes.inherit = inherits;
        TRY(rings_add(&kernel->rings, attributes, tid, kernel->filter.bytes));
    }
    return NULL;
}

// What `sample_type` asks for: at the start of a sample, and at the end of any other record.
struct sample_id {
    pid_t pid, tid;
    uint64_t time_ns;
};

static bool read_syscall(const struct kernel *kernel, const uint8_t *at, const uint8_t *end,
                         struct moment *moment)
{
    uint32_t size;
    uint16_t id;
    uint64_t number, marked;
    memcpy(&size, at, sizeof size);
    const uint8_t *raw = at + sizeof size;
    memcpy(&id, raw, sizeof id);
    if (size > (size_t)(end - raw))
        return false;
    if (id != kernel->enter.id && id != kernel->exit.id) {
        moment->kind = MOMENT_PATHS;
        vec_each (paths, &kernel->classes.path_tracepoints)
            if (paths->id == id)
                moment->paths = paths_read(paths, raw, size);
        return moment->paths;
    }
    const struct kernel_tracepoint *tracepoint =
        id == kernel->enter.id ? &kernel->enter : &kernel->exit;
    if (size < tracepoint->values_offset + tracepoint->values_size)
        return false;
    memcpy(&number, raw + tracepoint->number_offset, sizeof number);
    memcpy(moment->values, raw + tracepoint->values_offset, tracepoint->values_size);
    memcpy(&marked, end - sizeof marked, sizeof marked);
    moment->kind = tracepoint == &kernel->enter ? MOMENT_ENTER : MOMENT_EXIT;
    moment->number = (int32_t)number;
    moment->class = kernel_classes_find(&kernel->classes, moment->number);
    return moment->class && marked != CALLS_OWN_MARK;
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct kernel *kernel = context;
    const uint8_t *body = (const uint8_t *)(record + 1),
                  *end = (const uint8_t *)record + record->size;
    struct sample_id id;
    memcpy(&id, record->type == PERF_RECORD_SAMPLE ? body : end - sizeof id, sizeof id);
    struct moment moment = {.time_ns = id.time_ns, .pid = id.pid, .tid = id.tid};
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        if (!read_syscall(kernel, body + sizeof id, end, &moment))
            return;
        break;
    case PERF_RECORD_SWITCH:
        moment.kind = record->misc & PERF_RECORD_MISC_SWITCH_OUT ? MOMENT_OFF : MOMENT_ON;
        moment.values[0] = (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
        break;
    case PERF_RECORD_FORK: {
        struct {
            pid_t pid, parent_pid, tid, parent_tid;
        } birth;
        memcpy(&birth, body, sizeof birth);
        moment = (struct moment){id.time_ns, birth.pid, birth.tid, MOMENT_BIRTH,
                                 .values = {(uint64_t)birth.parent_tid}};
        break;
    }
    case PERF_RECORD_COMM: { // one thread may name another
        const char *name = (const char *)body + 2 * sizeof(pid_t);
        moment.kind = MOMENT_NAME;
        memcpy(&moment.tid, body + sizeof(pid_t), sizeof(pid_t));
        memcpy(moment.values, name, strnlen(name, KERNEL_NAME_BYTES));
        break;
    }
    case PERF_RECORD_EXIT:
        moment.kind = MOMENT_END_OF_THREAD;
        break;
    case PERF_RECORD_LOST:
        moment.kind = MOMENT_LOSS;
        memcpy(moment.values, body + sizeof(uint64_t), sizeof(uint64_t));
        break;
    default:
        return;
    }
    vec_push(&kernel->timeline.moments, moment);
}

void kernel_collect(struct kernel *kernel)
{
    rings_read(&kernel->rings, take_record, kernel);
}

void kernel_deliver(struct kernel *kernel, uint64_t until_ns, struct kernel_receiver *receiver)
{
    kernel_collect(kernel);
    timeline_deliver(&kernel->timeline, until_ns, receiver);
}
