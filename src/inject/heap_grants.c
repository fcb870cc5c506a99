#include "inject/heap_grants.h"

#include "abi/heap.h"
#include "inject/heap_evidence.h"
#include "inject/install.h"
#include "inject/syscall_hooks.h"
#include "process/memory.h"

#include <string.h>

#define CACHE_ADDR(target, member)                                                                 \
    (install_heap_cache(target) + offsetof(struct heap_cache, member))

struct range_list {
    VEC_OF(struct range);
};

static int compare_starts(const void *a, const void *b)
{
    uint64_t one = ((const struct range *)a)->start, other = ((const struct range *)b)->start;
    return (one > other) - (one < other);
}

// Sorts them, and joins those that touch.
static void join_ranges(struct range_list *list)
{
    if (!list->count)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_starts);
    struct range *last = list->items;
    vec_each (range, list) {
        if (range->start > last->end)
            *++last = *range;
        else if (range->end > last->end)
            last->end = range->end;
    }
    list->count = (size_t)(last - list->items) + 1;
}

static struct error *list_notices(const struct target *target, struct range_list *barred)
{
    struct heap_notice notices[HEAP_NOTICES];
    TRY(memory_read(target->memory_fd, CACHE_ADDR(target, notices), notices, sizeof notices));
    for (size_t i = 0; i < HEAP_NOTICES; i++)
        if (notices[i].pages)
            vec_push(barred, heap_notice_range(notices[i]));
    return NULL;
}

// Whether it may be the .bss of a library that has no code.
static bool follows_data_alone(const struct maps *maps, const struct mapping *mapping)
{
    const struct mapping *data = mapping == maps->items ? NULL : mapping - 1;
    if (mapping->inode || !data || data->end != mapping->address || !data->inode ||
        !data->is_writable || data->is_shared)
        return false;
    vec_each (other, maps)
        if (other->inode == data->inode && other->device == data->device && maps_is_code(other))
            return false;
    return true;
}

// The loader unmaps a library with no hook, and that includes its anonymous .bss.
static void list_libraries(struct injector *injector, const struct target *target,
                           struct range_list *barred)
{
    const uint64_t page_mask = (1 << HEAP_PAGE_BITS) - 1;
    uint64_t entry = memory_auxiliary_value(target->tid, AT_ENTRY);
    vec_each (mapping, &target->maps) {
        if (follows_data_alone(&target->maps, mapping))
            vec_push(barred, (struct range){mapping->address, mapping->end});
        const struct image *image =
            maps_is_code(mapping)
                ? object_cache_file(&injector->files, &target->maps, mapping)->image
                : NULL;
        uint64_t bias;
        if (!image || !maps_bias(mapping, image, &bias))
            continue;
        const struct image_facts *facts = image_facts(image);
        for (size_t i = 0; facts->header->e_entry + bias != entry && i < facts->segment_count;
             i++) {
            const Elf64_Phdr *segment = &facts->segments[i];
            uint64_t start = bias + segment->p_vaddr, end = start + segment->p_memsz;
            if (segment->p_type == PT_LOAD)
                vec_push(barred,
                         (struct range){start & ~page_mask, (end + page_mask) & ~page_mask});
        }
    }
}

// Huge pages and shared memory have an inode. The main stack and the kernel's pages have a name.
static bool is_heap(const struct mapping *mapping)
{
    return mapping->is_readable && !mapping->is_shared && !mapping->is_executable &&
           !mapping->inode && mapping->end <= 1ULL << HEAP_ADDRESS_BITS &&
           (!mapping->path[0] || strcmp(mapping->path, "[heap]") == 0 ||
            strncmp(mapping->path, "[anon:", strlen("[anon:")) == 0);
}

static void list_heap(const struct maps *maps, const struct range_list *barred,
                      struct range_list *granted)
{
    size_t next = 0;
    vec_each (mapping, maps) {
        for (uint64_t at = mapping->address; is_heap(mapping) && at < mapping->end;) {
            while (next < barred->count && barred->items[next].end <= at)
                next++;
            struct range gap = {mapping->end, mapping->end};
            if (next < barred->count && barred->items[next].start < mapping->end)
                gap = barred->items[next];
            if (at < gap.start)
                vec_push(granted, (struct range){at, gap.start});
            at = gap.end;
        }
    }
}

// What is still being withdrawn has a notice, which is read after this.
static struct error *clear_marks(const struct target *target)
{
    uint8_t has_lost_notice;
    TRY(memory_read(target->memory_fd, CACHE_ADDR(target, has_lost_notice), &has_lost_notice,
                    sizeof has_lost_notice));
    if (has_lost_notice)
        return NULL;
    scoped_free struct heap_marks *marks = xcalloc(1, sizeof *marks);
    return memory_write(target->memory_fd, CACHE_ADDR(target, marks), marks, sizeof *marks);
}

static struct error *grant(struct injector *injector, struct target *target, uint64_t epoch)
{
    scoped_free struct heap_grants *grants = xcalloc(1, sizeof *grants);
    TRY(memory_read(target->memory_fd, CACHE_ADDR(target, grants), grants, sizeof *grants));
    bool is_new = grants->epoch != epoch;
    if (is_new && grants->epoch)
        TRY(clear_marks(target));
    // A withdrawal that has no notice any more is over, so the maps must be read after them.
    scoped_vec struct range_list barred = {0}, granted = {0};
    TRY(list_notices(target, &barred));
    TRY(maps_read(target->tid, &target->maps));
    const struct mapping *pool = maps_at(&target->maps, target->ledger.pool_addr);
    if (!pool || !target_is_pool(pool, target->ledger.pool_inode))
        return NULL; // these are the maps of another program
    if (is_new && !heap_evidence_holds(injector, target)) {
        // If the loader has been at work meanwhile, the maps may have shown anything.
        uint64_t now;
        TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, heap_epoch), &now,
                        sizeof now));
        return now == epoch ? heap_grants_end(target) : NULL;
    }
    list_libraries(injector, target, &barred);
    join_ranges(&barred);
    list_heap(&target->maps, &barred, &granted);
    for (size_t i = 0; !is_new && i < grants->count && i < HEAP_MAX_GRANTS; i++)
        vec_push(&granted, grants->ranges[i]);
    join_ranges(&granted);
    if (!granted.count || (!is_new && granted.count > HEAP_MAX_GRANTS))
        return NULL;
    grants->epoch = epoch;
    grants->count = granted.count < HEAP_MAX_GRANTS ? granted.count : HEAP_MAX_GRANTS;
    memcpy(grants->ranges, granted.items, grants->count * sizeof *grants->ranges);
    return memory_write(target->memory_fd, CACHE_ADDR(target, grants), grants,
                        offsetof(struct heap_grants, ranges) +
                            grants->count * sizeof *grants->ranges);
}

static struct error *answer(struct injector *injector, const struct agent_request *request)
{
    scoped(target) target = NULL;
    TRY(target_open(request->pid, request->tid, &target));
    if (target->ledger.pool_inode != request->pool->inode || target->ledger.is_ended)
        return NULL;
    uint64_t turn;
    TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, heap_turn), &turn,
                    sizeof turn));
    if (turn != request->copy.arguments[1] || turn % 2 == 0)
        return NULL;
    if (target->ledger.has_loaded)
        TRY(grant(injector, target, request->copy.arguments[0]));
    return target_set(target, heap_turn, turn + 1);
}

void heap_grants_answer(struct injector *injector, const struct agent_request *request)
{
    error_free(answer(injector, request));
}

// It may be past the place of a new hook: in a call that will restart, or in an earlier session's
// code.
static bool may_miss_hook(const struct target *target, const struct stop_all *stopped,
                          const struct position *position)
{
    const struct registers *registers = &stopped->threads.items[position->thread].registers;
    if (position->rewind)
        return syscall_hooks_is_withdrawing(registers_syscall(registers));
    const struct mapping *mapping = maps_at(&target->maps, position->pc);
    return mapping && mapping->is_executable && !mapping->path[0] &&
           !target_is_in_arenas(&target->ledger, position->pc);
}

struct error *heap_grants_revoke(const struct target *target, const struct stop_all *stopped)
{
    vec_each (position, &stopped->positions)
        if (may_miss_hook(target, stopped, position))
            return heap_grants_end(target);
    return target_set(target, heap_epoch, 0);
}

struct error *heap_grants_end(const struct target *target)
{
    TRY(memory_write(target->memory_fd, CACHE_ADDR(target, is_off), &(uint8_t){true}, 1));
    return target_set(target, heap_epoch, 0);
}
