#include "inject/direct_ranges.h"

#include "process/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// What a process that has run unwatched may have done to its memory.
struct range_scan {
    const struct target *target;
    bool has_run;
    int pagemap_fd;
    struct range keyed;
};

static struct range join(struct range a, struct range b)
{
    if (!a.end)
        return b;
    return (struct range){a.start < b.start ? a.start : b.start, a.end > b.end ? a.end : b.end};
}

// Only smaps shows protection keys, and it is slow. A host without them has no such line at all.
static struct range find_keyed(pid_t tid)
{
    static const struct range everything = {1, UINT64_MAX};
    static const char key_label[] = "ProtectionKey:", last_label[] = "VmFlags:";
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/smaps", tid);
    FILE *file = fopen(path, "re");
    if (!file)
        return everything;
    struct range keyed = {0}, mapping = {0};
    bool has_keys = false;
    scoped_free char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (*rest == '-') {
            mapping = (struct range){start, strtoull(rest + 1, NULL, 16)};
        } else if (strncmp(line, key_label, strlen(key_label)) == 0) {
            has_keys = true;
            if (strtoul(line + strlen(key_label), NULL, 10))
                keyed = join(keyed, mapping);
        } else if (!has_keys && strncmp(line, last_label, strlen(last_label)) == 0) {
            break;
        }
    }
    fclose(file);
    return keyed;
}

static bool is_mapped_readable(const struct maps *maps, struct range range)
{
    for (uint64_t at = range.start; at < range.end;) {
        const struct mapping *mapping = maps_at(maps, at);
        if (!mapping || !mapping->is_readable)
            return false;
        at = mapping->end;
    }
    return true;
}

// The maps show no guard region or poisoned page. To pagemap both look swapped out.
static bool has_faulting_page(const struct range_scan *survey, struct range range)
{
    enum { SWAPPED_BIT = 62, GUARD_BIT = 58, BATCH = 512 };
    const uint64_t suspect = 1ULL << SWAPPED_BIT | 1ULL << GUARD_BIT;
    const uint64_t page_bytes = (uint64_t)getpagesize();
    uint64_t entries[BATCH];
    uint64_t end = (range.end + page_bytes - 1) / page_bytes;
    for (uint64_t page = range.start / page_bytes; page < end; page += BATCH) {
        size_t count = end - page < BATCH ? end - page : BATCH;
        bool is_known =
            pread(survey->pagemap_fd, entries, count * sizeof *entries,
                  (off_t)(page * sizeof *entries)) == (ssize_t)(count * sizeof *entries);
        for (size_t i = 0; i < count; i++)
            if ((!is_known || (entries[i] & suspect)) &&
                error_discard(memory_read(survey->target->memory_fd, (page + i) * page_bytes,
                                          &(uint8_t){0}, 1)))
                return true;
    }
    return false;
}

static bool is_intact(const struct range_scan *survey, struct range range)
{
    return is_mapped_readable(&survey->target->maps, range) &&
           !(survey->has_run &&
             (ranges_overlap(survey->keyed, range) || has_faulting_page(survey, range)));
}

// Whatever is mapped in the stack's room must be one readable piece with it.
static bool is_stack_intact(const struct range_scan *survey, struct range room)
{
    vec_each (mapping, &survey->target->maps)
        if (mapping->end > room.start)
            return is_intact(survey, (struct range){mapping->address, room.end});
    return false;
}

static struct error *store_main_stack(const struct range_scan *survey)
{
    const struct target *target = survey->target;
    struct range room;
    TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, settings.main_stack),
                    &room, sizeof room));
    return is_stack_intact(survey, room) ? NULL
                                         : target_set(target, settings.main_stack.start, room.end);
}

static void add_hole(struct direct_reads *direct, struct range hole)
{
    if (direct->hole_count < DIRECT_MAX_HOLES)
        direct->holes[direct->hole_count] = hole;
    direct->hole_count++;
}

static struct error *store_constants(const struct range_scan *survey, const struct modules *modules,
                                     struct direct_reads *direct)
{
    struct range ranges[AGENT_MAX_RANGES];
    uint32_t count = 0;
    vec_each (module, modules) {
        const struct image_facts *facts = image_facts(module->object->image);
        bool stays = !survey->has_run || module->object->role.is_main;
        for (size_t i = 0; i < facts->segment_count; i++) {
            const Elf64_Phdr *segment = &facts->segments[i];
            uint64_t start = module->bias + segment->p_vaddr;
            struct range range = {start, start + segment->p_filesz};
            if (segment->p_type != PT_LOAD || (segment->p_flags & (PF_R | PF_W)) != PF_R)
                continue;
            if (!is_intact(survey, range))
                add_hole(direct, range);
            else if (stays && count < AGENT_MAX_RANGES)
                ranges[count++] = range;
        }
    }
    const struct target *target = survey->target;
    TRY(memory_write(target->memory_fd, target->agent + offsetof(struct agent, ranges), ranges,
                     count * sizeof *ranges));
    return target_set(target, range_count, count);
}

static void find_vdso(const struct maps *maps, struct direct_reads *direct)
{
    vec_each (mapping, maps) {
        struct range range = {mapping->address, mapping->end};
        if (strcmp(mapping->path, "[vdso]") == 0)
            direct->vdso = range;
        else if (strncmp(mapping->path, "[vvar", strlen("[vvar")) == 0)
            direct->vdso_data = join(direct->vdso_data, range);
    }
}

static int open_pagemap(pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/pagemap", tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

struct error *direct_ranges_store(const struct target *target, const struct modules *modules,
                                  bool are_permanent)
{
    scoped_fd pagemap_fd = are_permanent ? -1 : open_pagemap(target->tid);
    struct range_scan survey = {target, !are_permanent, pagemap_fd,
                                are_permanent ? (struct range){0} : find_keyed(target->tid)};
    struct direct_reads direct = {.keyed = survey.keyed};
    find_vdso(&target->maps, &direct);
    TRY(store_main_stack(&survey));
    TRY(store_constants(&survey, modules, &direct));
    TRY(memory_write(target->memory_fd, target->agent + offsetof(struct agent, direct), &direct,
                     offsetof(struct direct_reads, is_allowed)));
    return target_set(target, direct.is_allowed, true);
}
