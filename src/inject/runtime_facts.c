#include "inject/runtime_facts.h"

#include "arch/host.h"
#include "inject/direct_ranges.h"
#include "process/memory.h"
#include "process/rseq.h"

#include <link.h>

static uint64_t find_symbol(const struct module *module, const char *name)
{
    const struct symbol *symbol = image_find_symbol(module->object->image, name);
    return symbol ? symbol->address + module->bias : 0;
}

uint64_t runtime_facts_find_loader_record(const struct modules *modules)
{
    vec_each (module, modules)
        if (module->object->role.is_loader)
            return find_symbol(module, "_r_debug");
    return 0;
}

struct error *runtime_facts_store_loader(struct target *target, const struct modules *modules)
{
    uint64_t record = runtime_facts_find_loader_record(modules);
    return record ? target_set(target, settings.loader_state,
                               record + offsetof(struct r_debug, r_state))
                  : NULL;
}

static int64_t find_errno(const struct target *target, const struct modules *modules)
{
    vec_each (module, modules) {
        const struct symbol *symbol = image_find_symbol(module->object->image, "__errno_location");
        int64_t offset, stored = 0;
        uint64_t slot;
        if (symbol && host_find_errno(module->object->image, symbol->address, &offset, &slot) &&
            (!slot || !error_discard(memory_read(target->memory_fd, slot + module->bias, &stored,
                                                 sizeof stored))))
            return offset + stored;
        // A static glibc has that function only if the program names errno.
        if (image_find_symbol(module->object->image, "__libc_setup_tls"))
            return host_find_thread_variable(module->object->image, "__libc_errno");
    }
    return 0;
}

// glibc has set these by the time that its loader has finished.
static struct error *store_rseq(struct target *target, const struct modules *modules)
{
    vec_each (module, modules) {
        uint64_t offset_addr = find_symbol(module, "__rseq_offset");
        uint64_t size_addr = find_symbol(module, "__rseq_size");
        if (!module->object->role.is_loader || !offset_addr || !size_addr)
            continue;
        int64_t offset;
        uint32_t size;
        TRY(memory_read(target->memory_fd, offset_addr, &offset, sizeof offset));
        TRY(memory_read(target->memory_fd, size_addr, &size, sizeof size));
        if (!size || !rseq_is_visible())
            return NULL;
        TRY(target_set(target, settings.rseq_bytes, rseq_area_bytes(size)));
        return target_set(target, settings.rseq_offset, offset);
    }
    return NULL;
}

struct error *runtime_facts_store(const struct injector *injector, struct target *target,
                                  const struct modules *modules, bool are_permanent)
{
    TRY(target_set(target, settings.errno_offset, find_errno(target, modules)));
    TRY(target_set(target, settings.reports_loads,
                   injector_needs_loads(injector, modules->probes->plan)));
    TRY(store_rseq(target, modules));
    TRY(direct_ranges_store(target, modules, are_permanent));
    target->ledger.has_loaded = true;
    return target_store_ledger(target);
}
