#include "inject/heap_evidence.h"

#include "inject/patches.h"
#include "inject/syscall_hooks.h"
#include "process/memory.h"
#include "process/proc.h"
#include "process/rseq.h"
#include "process/seccomp.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_OLD_SESSIONS = 64 };

// Through these the kernel changes mappings, or fails a read, with no system call to hook.
static bool is_side_door(const char *path)
{
    return strcmp(path, "anon_inode:[io_uring]") == 0 ||
           strcmp(path, "anon_inode:[userfaultfd]") == 0;
}

static bool may_have_side_door(const struct target *target)
{
    vec_each (mapping, &target->maps)
        if (is_side_door(mapping->path))
            return true;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", target->tid);
    DIR *folder = opendir(path);
    if (!folder)
        return true;
    bool is_found = false;
    for (const struct dirent *entry; !is_found && (entry = readdir(folder));) {
        char link[64] = {0};
        is_found = readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1) > 0 &&
                   is_side_door(link);
    }
    closedir(folder);
    return is_found;
}

// Of this session or an earlier one. Returns 0 if the address is in none.
static uint64_t find_arena_end(const struct target *target, uint64_t remote_addr)
{
    struct ledger_head head = target->ledger;
    for (int count = 0; count < MAX_OLD_SESSIONS; count++) {
        for (uint32_t i = 0; i < head.arena_count; i++)
            if (remote_addr - head.arenas[i].remote_addr < head.arenas[i].size)
                return head.arenas[i].remote_addr + head.arenas[i].size;
        if (!head.previous || error_discard(target_read_ledger(target, head.previous, &head)))
            break;
    }
    return 0;
}

static bool is_generated_by_graft(const struct target *target, const struct mapping *mapping)
{
    uint64_t at = mapping->address;
    while (at && at < mapping->end)
        at = find_arena_end(target, at);
    return at;
}

static bool has_hooks_in_place(const struct target *target, size_t number,
                               const struct object *object)
{
    scoped_units units = {0};
    if (object->lacks_hook || error_discard(patches_read_units(target, number, object, &units)))
        return false;
    units_inspect(&units, target);
    vec_each (unit, &units)
        if (unit->has_hook && (unit->is_out || !unit_is_whole(unit)))
            return false;
    return true;
}

static bool may_withdraw(struct injector *injector, struct image *image)
{
    enum { NO = 1, YES };
    uintptr_t answer = (uintptr_t)map_get(&injector->withdrawing_images, (uintptr_t)image);
    if (!answer) {
        answer = syscall_hooks_may_withdraw(image) || error_discard(image_check(image)) ? YES : NO;
        map_put(&injector->withdrawing_images, (uintptr_t)image, (void *)answer);
    }
    return answer == YES;
}

// The loader's own system calls need no hooks. It unmaps only libraries, which are never granted.
static bool is_watched(struct injector *injector, const struct target *target,
                       const struct mapping *code, bool *has_loader_hook)
{
    struct image *image =
        maps_is_code(code) ? object_cache_file(&injector->files, &target->maps, code)->image : NULL;
    uint64_t bias;
    // Go's stacks move, so a stack pointer does not tell its withdrawals apart.
    if (!image || image_facts(image)->is_go || !maps_bias(code, image, &bias) ||
        maps_is_second_view(&target->maps, code, image))
        return false;
    for (size_t number = 0; number < target->batches.count; number++) {
        const struct patch_batch *batch = &target->batches.items[number];
        if (!batch->is_live || batch->bias != bias ||
            batch->object_key - 1 >= injector->objects.count)
            continue;
        const struct object *object = injector->objects.items[batch->object_key - 1];
        if (object->image != image ||
            !(object->has_loader_hook || syscall_hooks_cover(image, object->role.is_main)))
            continue;
        *has_loader_hook |= object->has_loader_hook;
        return has_hooks_in_place(target, number, object);
    }
    return !may_withdraw(injector, image);
}

static bool is_all_code_watched(struct injector *injector, const struct target *target)
{
    bool has_loader_hook = false;
    vec_each (mapping, &target->maps) {
        if (!mapping->is_executable || strcmp(mapping->path, "[vdso]") == 0 ||
            strcmp(mapping->path, "[vsyscall]") == 0)
            continue;
        if (mapping->is_writable || mapping->is_shared ||
            !(is_generated_by_graft(target, mapping) ||
              is_watched(injector, target, mapping, &has_loader_hook)))
            return false;
    }
    return has_loader_hook;
}

bool heap_evidence_holds(struct injector *injector, const struct target *target)
{
    struct range keyed;
    // No hook runs while LTTng-UST is the caller, and that may free memory.
    return !injector->feeds_lttng && !target->ledger.is_rewritten && rseq_is_visible() &&
           !error_discard(memory_read(target->memory_fd,
                                      target->agent + offsetof(struct agent, direct.keyed), &keyed,
                                      sizeof keyed)) &&
           !keyed.end && seccomp_own_allows_barriers() && !may_have_side_door(target) &&
           is_all_code_watched(injector, target);
}
