#include "inject/lttng_provider.h"

#include "abi/calls.h"
#include "base/clock.h"
#include "inject/install.h"
#include "inject/libc.h"
#include "lttng/home.h"
#include "lttng/tracepoint_table.h"
#include "process/memory.h"
#include "process/proc.h"
#include "process/readiness.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

extern const unsigned char provider_code[];
extern const unsigned long provider_code_size;

// LTTng-UST waits 3 s for each answer of a session daemon that hangs.
enum { SAFE_POINT_MS = 3000, PICKY_MS = 100, LOADING_MS = 20000, SLEEP_US = 200 };

bool provider_is_built(void)
{
    return provider_code_size;
}

static const struct module *find_libc(const struct modules *modules)
{
    vec_each (module, modules)
        if (libc_find_constructor(module->object->image))
            return module;
    return NULL;
}

static const char is_static[] = "it is statically linked", is_musl[] = "it uses musl, not glibc";

static struct error *refusal(const char *reason)
{
    if (!reason)
        return NULL;
    return error_hint(error_new("the program cannot load LTTng-UST: %s", reason),
                      "plain 'graft record', without --lttng, traces it");
}

struct error *provider_check_file(const char *path)
{
    scoped(image) image = NULL;
    if (error_discard(image_open(path, &image)))
        return NULL;
    const struct image_facts *facts = image_facts(image);
    if (facts->interpreter)
        return refusal(strstr(facts->interpreter, "ld-musl") ? is_musl : NULL);
    bool is_program =
        facts->header->e_type == ET_EXEC || image_dynamic_value(image, DT_FLAGS_1) & DF_1_PIE;
    return refusal(is_program ? is_static : NULL);
}

struct error *provider_check(const struct injector *injector, const struct modules *modules,
                             bool is_loaded)
{
    if (!injector->feeds_lttng)
        return NULL;
    const char *reason = is_static;
    vec_each (module, modules) {
        struct image *image = module->object->image;
        if (module->object->role.is_loader && !module->object->role.is_main)
            reason = image_find_symbol(image, "_rtld_global") ? NULL : is_musl;
    }
    if (!reason && modules->is_go)
        reason = "Go's stacks are too small for it";
    if (!reason && is_loaded && !find_libc(modules))
        reason = "it does not use glibc 2.34 or later";
    return refusal(reason);
}

static struct error *read_link(const struct target *target, struct provider_link *link)
{
    TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, link), link,
                    sizeof *link));
    link->failure[sizeof link->failure - 1] = '\0';
    return NULL;
}

bool provider_is_starting(const struct target *target)
{
    struct provider_link link;
    return !error_discard(read_link(target, &link)) && link.is_starting;
}

// The variable may have been copied into the executable; libc's own slot knows.
static uint64_t find_environ_slot(struct image *image)
{
    uint64_t size = image_dynamic_value(image, DT_RELASZ);
    const uint8_t *table = image_bytes(image, image_dynamic_value(image, DT_RELA), size);
    Elf64_Rela relocation;
    for (size_t at = 0; table && at + sizeof relocation <= size; at += sizeof relocation) {
        memcpy(&relocation, table + at, sizeof relocation);
        const char *name =
            image_dynamic_symbol(image, ELF64_R_SYM(relocation.r_info), &(uint64_t){0});
        if (name && (strcmp(name, "__environ") == 0 || strcmp(name, "_environ") == 0))
            return relocation.r_offset;
    }
    return 0;
}

static struct error *describe_libc(struct target *target, const struct module *libc)
{
    static const char *const names[] = {"dlopen", "dlsym", "dlerror", "pthread_create",
                                        "pthread_detach"};
    struct image *image = libc->object->image;
    uint64_t addresses[COUNT_OF(names) + 2] = {[COUNT_OF(names)] = find_environ_slot(image),
                                               libc_find_constructor(image)};
    _Static_assert(sizeof addresses == sizeof((struct provider_link *)0)->libc, "in that order");
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        const struct symbol *symbol =
            i < COUNT_OF(names) ? image_find_symbol(image, names[i]) : NULL;
        if (!symbol && !addresses[i])
            return error_new("its libc lacks what loading LTTng-UST takes");
        addresses[i] = libc->bias + (symbol ? symbol->address : addresses[i]);
    }
    return memory_write(target->memory_fd, target->agent + offsetof(struct agent, link.libc),
                        addresses, sizeof addresses);
}

static struct error *store(struct target *target, const struct module *module,
                           struct mapper *mapper, const void *bytes, size_t size,
                           uint64_t *remote_addr)
{
    TRY(code_arenas_reserve(target, module->object, module->bias, size, mapper, remote_addr));
    TRY(target_store_ledger(target));
    return target_write_code(target, *remote_addr, bytes, size);
}

static struct error *bring_library(struct target *target, const struct module *libc,
                                   struct mapper *mapper)
{
    TRY(describe_libc(target, libc));
    uint64_t remote_addr;
    // Root's daemon is at a fixed place.
    if (geteuid() != 0) {
        scoped_free char *home = xformat("LTTNG_HOME=%s", lttng_home());
        TRY(store(target, libc, mapper, home, strlen(home) + 1, &remote_addr));
        TRY(target_set(target, link.home, remote_addr));
    }
    TRY(store(target, libc, mapper, provider_code, provider_code_size, &remote_addr));
    TRY(target_set(target, link.image_bytes, provider_code_size));
    return target_set(target, link.image, remote_addr);
}

static struct error *offer_events(struct target *target, const struct module *module,
                                  struct mapper *mapper, uint64_t previous)
{
    scoped_tracepoint_builder builder = {0};
    scoped_vec vec(uint64_t) addresses = {0};
    scoped_map offered = {0};
    vec_each (site, &module->object->sites) {
        const struct stub_request *stub = &site->stub;
        const struct event_class *classes[] = {stub->on_hit, stub->on_return, stub->on_jump};
        const uint32_t ids[] = {site->id, site->id + 1, stub->jump_id};
        for (size_t i = 0; probe_site_records(site) && i < COUNT_OF(classes); i++) {
            if (!classes[i] || map_get(&offered, ids[i]))
                continue;
            map_put(&offered, ids[i], site);
            tracepoint_builder_add(&builder, ids[i], classes[i]);
            vec_push(&addresses, stub->address + module->bias);
        }
    }
    if (!addresses.count)
        return NULL;
    const struct tracepoint_table *table = tracepoint_builder_finish(&builder);
    struct provider_offer offer = {.previous = previous};
    TRY(store(target, module, mapper, table, table->size, &offer.table));
    scoped_strbuf bytes = {0};
    strbuf_add_bytes(&bytes, &offer, sizeof offer);
    strbuf_add_bytes(&bytes, addresses.items, addresses.count * sizeof *addresses.items);
    uint64_t remote_addr;
    TRY(store(target, module, mapper, bytes.bytes, bytes.length, &remote_addr));
    return target_set(target, link.newest_offer, remote_addr);
}

struct error *provider_offer(const struct injector *injector, struct target *target,
                             const struct module *module, struct mapper *mapper, bool is_running)
{
    if (!injector->feeds_lttng)
        return NULL;
    struct provider_link link;
    TRY(read_link(target, &link));
    if (image_imports(module->object->image, "lttng_ust_before_fork"))
        TRY(target_set(target, link.program_tells_forks, true));
    if (!link.image && libc_find_constructor(module->object->image)) {
        TRY(target_set(target, link.is_starting, !is_running));
        TRY(bring_library(target, module, mapper));
    }
    return offer_events(target, module, mapper, link.newest_offer);
}

// Starting a thread takes locks of libc's, the loader's and the allocator's. A thread holds none of
// them while it waits in a system call (bar a futex, rarely) or runs other code.
static bool is_at_safe_point(const struct target *target, const struct modules *modules,
                             const struct registers *registers, bool trusts_futex)
{
    uint64_t pc = registers_pc(registers);
    bool is_waiting = registers_next_pc(registers) != pc &&
                      (trusts_futex || registers_syscall(registers) != SYS_futex);
    vec_each (module, modules) {
        struct image *image = module->object->image;
        const struct region *region = image_region_at(image, pc - module->bias);
        if (region && region->is_code)
            return !module->object->role.is_loader &&
                   (is_waiting || !image_find_symbol(image, "calloc"));
    }
    // The allocator may read the clock, but then a program would seldom be found anywhere else.
    return is_waiting ||
           (maps_at(&target->maps, pc) == maps_named(&target->maps, "[vdso]") && trusts_futex);
}

static struct error *try_thread(struct target *target, const struct modules *modules, pid_t tid,
                                bool trusts_futex, bool *has_spawned)
{
    scoped_tracee tracee = {0};
    TRY(tracee_seize(&tracee, target->pid, tid));
    TRY(tracee_await_stop(&tracee));
    // The loader runs a library's resolvers before that library is fit for anything else.
    if (tracee.signal || !is_at_safe_point(target, modules, &tracee.registers, trusts_futex) ||
        readiness_is_loading(target->pid))
        return NULL;
    long cause = 0;
    TRY(install_spawn_provider(target, &tracee, &cause));
    *has_spawned = true;
    return cause ? error_os((int)cause, "it cannot start a thread to load LTTng-UST") : NULL;
}

static struct error *spawn(struct target *target, const struct modules *modules)
{
    scoped_vec struct pids tids = {0};
    for (uint64_t start_ns = clock_now_ns(), waited_ms = 0; waited_ms < SAFE_POINT_MS;
         waited_ms = (clock_now_ns() - start_ns) / NS_PER_MS) {
        proc_list_threads(target->pid, &tids);
        if (!target_maps_pool(target->pid, target->ledger.pool_inode))
            return error_os(ESRCH, "process %d has ended", target->pid);
        // The last ones are likely to be LTTng-UST's own, which only wait.
        for (size_t i = tids.count; i--;) {
            bool has_spawned = false;
            scoped(error) error =
                try_thread(target, modules, tids.items[i], waited_ms > PICKY_MS, &has_spawned);
            if (has_spawned || (error && error->os_code == ETIMEDOUT))
                return take(error);
        }
        clock_sleep_ns(SLEEP_US * NS_PER_US);
    }
    return error_hint(error_new("none of its threads left libc for long enough to load LTTng-UST"),
                      "try again, start it under graft, or use plain 'graft record'");
}

struct error *provider_settle(const struct injector *injector, struct target *target,
                              const struct modules *modules)
{
    if (!injector->feeds_lttng)
        return NULL;
    struct agent agent;
    TRY(memory_read(target->memory_fd, target->agent, &agent, offsetof(struct agent, ranges)));
    struct provider_link link = agent.link;
    bool may_need = !link.provider && injector_needs_loads(injector, modules->probes->plan);
    // One that is starting will reach the agent's hook.
    if (!link.image || link.is_starting || (link.newest_offer == link.taken_offer && !may_need))
        return NULL;
    if (agent.settings.denied_calls & CALLS_ALL)
        return error_hint(error_new("its seccomp filter may forbid what LTTng-UST does"),
                          "use plain 'graft record'");
    TRY(spawn(target, modules));
    uint64_t deadline_ns = clock_now_ns() + LOADING_MS * (uint64_t)NS_PER_MS;
    while (link.runs == agent.link.runs) {
        if (clock_now_ns() > deadline_ns)
            return error_hint(error_new("LTTng-UST does not get ready in it"),
                              "check that 'lttng list' answers");
        clock_sleep_ns(SLEEP_US * NS_PER_US);
        TRY(read_link(target, &link));
    }
    return provider_read_failure(target);
}

struct error *provider_read_failure(const struct target *target)
{
    struct provider_link link;
    TRY(read_link(target, &link));
    if (!link.failure[0])
        return NULL;
    return error_hint(error_new("the program cannot use LTTng-UST: %s", link.failure),
                      "install liblttng-ust1 where it runs, or use plain 'graft record'");
}
