#include "inject/moved_code.h"

#include "process/memory.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SAMPLE_BYTES = 4096 };

static bool is_code_segment(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_filesz;
}

bool moved_code_is_placed(const struct placements *placements, const struct mapping *mapping)
{
    vec_each (placed, placements) {
        const struct image_facts *facts = image_facts(placed->image);
        for (size_t i = 0; i < facts->segment_count; i++) {
            uint64_t start = placed->bias + facts->segments[i].p_vaddr;
            if (is_code_segment(&facts->segments[i]) && start < mapping->end &&
                start + facts->segments[i].p_filesz > mapping->address)
                return true;
        }
    }
    return false;
}

// Probes and the program's own patches change only a small part.
static bool has_code_of(const struct target *target, struct placed placed)
{
    const struct image_facts *facts = image_facts(placed.image);
    const Elf64_Phdr *segment = facts->segments, *end = segment + facts->segment_count;
    while (segment < end && !is_code_segment(segment))
        segment++;
    if (segment == end)
        return false;
    uint8_t sample[SAMPLE_BYTES];
    size_t size = segment->p_filesz < sizeof sample ? segment->p_filesz : sizeof sample;
    const uint8_t *in_file = image_bytes(placed.image, segment->p_vaddr, size);
    const struct mapping *mapping = maps_at(&target->maps, placed.bias + segment->p_vaddr);
    if (!in_file || !mapping || !mapping->is_executable ||
        error_discard(memory_read(target->memory_fd, placed.bias + segment->p_vaddr, sample, size)))
        return false;
    size_t same = 0;
    for (size_t i = 0; i < size; i++)
        same += sample[i] == in_file[i];
    return same > size / 2;
}

static void try_place(const struct target *target, struct placed placed,
                      struct placements *placements)
{
    vec_each (known, placements)
        if (known->bias == placed.bias)
            return;
    if (has_code_of(target, placed))
        vec_push(placements, placed);
}

// Two segments may share a page of the file, so a mapping can fit either.
static void try_neighbour(struct injector *injector, const struct target *target,
                          const struct mapping *mapping, struct placements *placements)
{
    if (!mapping->inode || mapping->is_executable || mapping->is_shared)
        return;
    struct image *image = object_cache_file(&injector->files, &target->maps, mapping)->image;
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    for (size_t i = 0; image && i < image_facts(image)->segment_count; i++) {
        const Elf64_Phdr *segment = &image_facts(image)->segments[i];
        uint64_t bias =
            mapping->address - mapping->file_offset + segment->p_offset - segment->p_vaddr;
        if (segment->p_type == PT_LOAD &&
            mapping->file_offset >= (segment->p_offset & ~page_mask) &&
            mapping->file_offset < segment->p_offset + segment->p_filesz)
            try_place(target, (struct placed){image, bias}, placements);
    }
}

// The kernel knows the executable even when nothing of it is mapped.
static void try_executable(struct injector *injector, const struct target *target,
                           struct placements *placements)
{
    uint64_t entry = memory_auxiliary_value(target->tid, AT_ENTRY);
    const struct mapping *code = maps_at(&target->maps, entry);
    if (!code || moved_code_is_placed(placements, code))
        return;
    scoped_free char *link = xformat("/proc/%d/exe", target->tid);
    char path[PATH_MAX] = "";
    struct stat status;
    if (stat(link, &status) < 0 || readlink(link, path, sizeof path - 1) < 0)
        return;
    struct mapping file = {.device = status.st_dev, .inode = status.st_ino, .path = path};
    struct image *image = object_cache_file(&injector->files, &target->maps, &file)->image;
    if (image)
        try_place(target, (struct placed){image, entry - image_facts(image)->header->e_entry},
                  placements);
}

// Anonymous memory has no path, and memory files and hugetlb memory count as deleted.
static bool may_be_copy(const struct mapping *mapping)
{
    return !mapping->inode ? !mapping->path[0] || strstr(mapping->path, "[anon")
                           : maps_path_is_deleted(mapping->path);
}

// The kernel may have merged an arena with the copy next to it.
static bool is_arena(const struct target *target, const struct mapping *mapping)
{
    return target_is_in_arenas(&target->ledger, mapping->address) &&
           target_is_in_arenas(&target->ledger, mapping->end - 1);
}

void moved_code_find(struct injector *injector, const struct target *target,
                     struct placements *placements)
{
    const struct maps *maps = &target->maps;
    bool has_stray = false;
    vec_each (mapping, maps) {
        if (!mapping->is_executable || !may_be_copy(mapping) || is_arena(target, mapping) ||
            moved_code_is_placed(placements, mapping))
            continue;
        has_stray = true;
        if (mapping > maps->items)
            try_neighbour(injector, target, mapping - 1, placements);
        if (mapping < vec_last(maps) && !moved_code_is_placed(placements, mapping))
            try_neighbour(injector, target, mapping + 1, placements);
    }
    if (has_stray)
        try_executable(injector, target, placements);
}
