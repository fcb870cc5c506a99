#include "inject/thunk_evidence.h"

#include "arch/evidence.h"
#include "inject/runtime_facts.h"
#include "process/memory.h"

#include <link.h>
#include <string.h>

static bool is_unwinder(const struct module *module)
{
    return image_find_symbol(module->object->image, "_Unwind_RaiseException");
}

static bool is_libunwind(const struct module *module)
{
    return strncmp(image_facts(module->object->image)->name, "libunwind.so.8",
                   strlen("libunwind.so.8")) == 0;
}

// The first object in the loader's list that has an unwinder provides it.
static bool throws_with_libunwind(const struct target *target, const struct modules *modules)
{
    struct r_debug record;
    if (error_discard(memory_read(target->memory_fd, runtime_facts_find_loader_record(modules),
                                  &record, sizeof record)))
        return false;
    struct link_map link = {.l_next = record.r_map};
    for (size_t count = 0; link.l_next && count <= 2 * modules->count; count++) {
        if (error_discard(
                memory_read(target->memory_fd, (uintptr_t)link.l_next, &link, sizeof link)))
            break;
        vec_each (module, modules)
            if (module->bias == link.l_addr && is_unwinder(module))
                return is_libunwind(module);
    }
    return false;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static struct error *store_ranges(const struct target *target, const struct modules *modules)
{
    scoped_map doubtful_exports = {0};
    vec_each (module, modules)
        evidence_list_doubtful_exports(module->object->image, &doubtful_exports);
    scoped_vec struct ranges ranges = {0};
    vec_each (module, modules)
        evidence_list_ranges(module->object->image, module->bias, &doubtful_exports, &ranges);
    vec_each (module, modules)
        TRY(image_check(module->object->image));
    // The kernel's own functions, such as gettimeofday(), lie around the thunk.
    const struct mapping *vdso_mapping = maps_at(&target->maps, target->vdso.code_start);
    if (vdso_mapping) {
        vec_push(&ranges, (struct range){vdso_mapping->address, target->vdso.code_start});
        vec_push(&ranges, (struct range){target->vdso.code_end, vdso_mapping->end});
    }
    vec_sort(&ranges, compare_ranges);

    int fd = target->memory_fd;
    uint64_t evidence, generation;
    TRY(memory_read(fd, target->agent + offsetof(struct agent, settings.evidence), &evidence,
                    sizeof evidence));
    TRY(memory_read(fd, evidence, &generation, sizeof generation));
    uint64_t list = evidence + offsetof(struct evidence, lists) +
                    ++generation % 2 * sizeof(struct evidence_list);
    uint64_t count = ranges.count < EVIDENCE_MAX_RANGES ? ranges.count : EVIDENCE_MAX_RANGES;
    TRY(memory_write(fd, list, &count, sizeof count));
    TRY(memory_write(fd, list + offsetof(struct evidence_list, ranges), ranges.items,
                     count * sizeof(struct range)));
    return memory_write(fd, evidence, &generation, sizeof generation);
}

static struct error *offer_thunk(const struct target *target, const struct modules *modules)
{
    bool has_libunwind = false, lacks_guard = false;
    vec_each (module, modules) {
        has_libunwind |= is_libunwind(module);
        lacks_guard |= module->object->lacks_guard;
    }
    // No rules would do for both it and libgcc.
    if (lacks_guard || (has_libunwind && !throws_with_libunwind(target, modules)))
        return target_set(target, settings.thunk, 0);
    scoped_code_writer writer = target_code_writer(target);
    TRY(vdso_choose_rules(&writer, &target->vdso,
                          has_libunwind ? THUNK_FOR_LIBUNWIND : THUNK_USUAL));
    TRY(store_ranges(target, modules));
    return target_set(target, settings.thunk, target->vdso.code_start);
}

struct error *thunk_evidence_update(const struct target *target, const struct modules *modules)
{
    bool is_wanted = false;
    vec_each (module, modules)
        is_wanted |= module->object->may_divert;
    if (!is_wanted || !target->vdso.landings)
        return NULL;
    scoped(error) failure = offer_thunk(target, modules);
    if (failure)
        TRY(target_set(target, settings.thunk, 0));
    return take(failure);
}
