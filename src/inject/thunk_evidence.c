#include "inject/thunk_evidence.h"

#include "arch/evidence.h"
#include "process/memory.h"

#include <link.h>
#include <string.h>

static bool is_unwinder(const struct loaded *loaded)
{
    return image_find_symbol(loaded->object->image, "_Unwind_RaiseException");
}

static bool is_libunwind(const struct loaded *loaded)
{
    return strncmp(image_facts(loaded->object->image)->name, "libunwind.so.8",
                   strlen("libunwind.so.8")) == 0;
}

// The first object in the loader's list that has an unwinder provides it.
static bool throws_with_libunwind(const struct target *target, const struct loadout *loadout)
{
    struct r_debug record;
    if (error_discard(memory_read(target->memory_fd, loadout_find_loader_record(loadout), &record,
                                  sizeof record)))
        return false;
    struct link_map link = {.l_next = record.r_map};
    for (size_t count = 0; link.l_next && count <= 2 * loadout->count; count++) {
        if (error_discard(
                memory_read(target->memory_fd, (uintptr_t)link.l_next, &link, sizeof link)))
            break;
        vec_each (loaded, loadout)
            if (loaded->bias == link.l_addr && is_unwinder(loaded))
                return is_libunwind(loaded);
    }
    return false;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static struct error *store_ranges(const struct target *target, const struct loadout *loadout)
{
    scoped_map doubtful_exports = {0};
    vec_each (loaded, loadout)
        evidence_list_doubtful_exports(loaded->object->image, &doubtful_exports);
    scoped_vec struct ranges ranges = {0};
    vec_each (loaded, loadout)
        evidence_list_ranges(loaded->object->image, loaded->bias, &doubtful_exports, &ranges);
    // The kernel's own functions, such as gettimeofday(), lie around the thunk.
    const struct mapping *vdso = maps_at(&target->maps, target->foothold.code_start);
    if (vdso) {
        vec_push(&ranges, (struct range){vdso->address, target->foothold.code_start});
        vec_push(&ranges, (struct range){target->foothold.code_end, vdso->end});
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

static struct error *offer_thunk(const struct target *target, const struct loadout *loadout)
{
    bool has_libunwind = false, lacks_guard = false;
    vec_each (loaded, loadout) {
        has_libunwind |= is_libunwind(loaded);
        lacks_guard |= loaded->object->lacks_guard;
    }
    // No rules would do for both it and libgcc.
    if (lacks_guard || (has_libunwind && !throws_with_libunwind(target, loadout)))
        return target_set(target, settings.thunk, 0);
    scoped_code_writer writer = target_code_writer(target);
    TRY(foothold_choose_rules(&writer, &target->foothold,
                              has_libunwind ? THUNK_FOR_LIBUNWIND : THUNK_USUAL));
    TRY(store_ranges(target, loadout));
    return target_set(target, settings.thunk, target->foothold.code_start);
}

struct error *thunk_evidence_update(const struct target *target, const struct loadout *loadout)
{
    bool is_wanted = false;
    vec_each (loaded, loadout)
        is_wanted |= loaded->object->may_divert;
    if (!is_wanted || !target->foothold.landings)
        return NULL;
    scoped(error) failure = offer_thunk(target, loadout);
    if (failure)
        TRY(target_set(target, settings.thunk, 0));
    return take(failure);
}
