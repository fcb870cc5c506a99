#include "process/maps.h"

#include "image/address.h"
#include "process/proc.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static bool parse(char *line, struct mapping *mapping)
{
    mapping->address = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strlen(line) < sizeof " rwxp ")
        return false;
    mapping->is_readable = line[1] == 'r';
    mapping->is_writable = line[2] == 'w';
    mapping->is_executable = line[3] == 'x';
    mapping->is_shared = line[4] == 's';
    mapping->file_offset = strtoull(line + 5, &line, 16);
    unsigned major = (unsigned)strtoul(line, &line, 16);
    unsigned minor = (unsigned)strtoul(line + (*line == ':'), &line, 16);
    mapping->device = makedev(major, minor);
    mapping->inode = strtoull(line, &line, 10);
    mapping->path = line + strspn(line, " ");
    return true;
}

struct error *maps_read(pid_t tid, struct maps *maps)
{
    maps->count = 0;
    maps->tid = tid;
    strbuf_truncate(&maps->text, 0);
    TRY(proc_read(tid, "maps", &maps->text));
    for (char *rest = maps->text.bytes, *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping;
        if (parse(line, &mapping))
            vec_push(maps, mapping);
    }
    return maps->count ? NULL : error_os(ESRCH, "cannot read the mappings of process %d", tid);
}

void maps_fini(struct maps *maps)
{
    vec_fini(maps);
    strbuf_fini(&maps->text);
}

const struct mapping *maps_at(const struct maps *maps, uint64_t remote_addr)
{
    size_t rank = ADDRESS_RANK(maps->items, maps->count, remote_addr);
    return rank && remote_addr < maps->items[rank - 1].end ? &maps->items[rank - 1] : NULL;
}

const struct mapping *maps_named(const struct maps *maps, const char *path)
{
    vec_each (mapping, maps)
        if (strcmp(mapping->path, path) == 0)
            return mapping;
    return NULL;
}

bool maps_is_code(const struct mapping *mapping)
{
    return mapping->is_executable && mapping->inode && !mapping->is_shared;
}

size_t maps_path_length(const char *path)
{
    static const char mark[] = MAPS_DELETED_MARK;
    size_t length = strlen(path), kept = length - strlen(mark);
    return length > strlen(mark) && strcmp(path + kept, mark) == 0 ? kept : length;
}

bool maps_path_is_deleted(const char *path)
{
    return path[maps_path_length(path)];
}

bool maps_bias(const struct mapping *mapping, const struct image *image, uint64_t *bias)
{
    const struct image_facts *facts = image_facts(image);
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    for (size_t i = 0; i < facts->segment_count; i++) {
        const Elf64_Phdr *segment = &facts->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            mapping->file_offset >= (segment->p_offset & ~page_mask) &&
            mapping->file_offset < segment->p_offset + segment->p_filesz) {
            *bias = mapping->address - mapping->file_offset + segment->p_offset - segment->p_vaddr;
            return true;
        }
    }
    return false;
}

// A loader maps the file's start too.
static bool is_loaded(const struct maps *maps, const struct mapping *code,
                      const struct image *image)
{
    const Elf64_Phdr *first = image_facts(image)->segments;
    uint64_t bias;
    if (!maps_is_code(code) || !maps_bias(code, image, &bias))
        return false;
    while (first->p_type != PT_LOAD)
        first++;
    const struct mapping *start = maps_at(maps, bias + first->p_vaddr);
    return start && start->inode == code->inode &&
           start->address - start->file_offset == bias + first->p_vaddr - first->p_offset;
}

bool maps_is_second_view(const struct maps *maps, const struct mapping *mapping,
                         const struct image *image)
{
    uint64_t bias, other_bias;
    if (!maps_is_code(mapping) || !maps_bias(mapping, image, &bias) ||
        is_loaded(maps, mapping, image))
        return false;
    vec_each (other, maps)
        if (other->inode == mapping->inode && other->device == mapping->device &&
            is_loaded(maps, other, image) && maps_bias(other, image, &other_bias))
            return other_bias != bias;
    return false;
}

static uint64_t stack_room(const struct maps *maps)
{
    const uint64_t least = 128 << 20, most = 1ULL << 40;
    struct rlimit limit = {0};
    prlimit(maps->tid, RLIMIT_STACK, NULL, &limit);
    return least + (limit.rlim_cur < most ? limit.rlim_cur : most);
}

uint64_t maps_find_gap(const struct maps *maps, uint64_t lowest, uint64_t highest, uint64_t size)
{
    const uint64_t first_usable = 1 << 20;
    uint64_t page_mask = (uint64_t)getpagesize() - 1;
    lowest = lowest > first_usable ? lowest : first_usable;
    uint64_t end = highest;
    for (size_t i = maps->count;; i--) {
        const struct mapping *below = i ? &maps->items[i - 1] : NULL;
        uint64_t start = below && below->end > lowest ? below->end : lowest;
        end &= ~page_mask;
        if (end > start && end - start >= size)
            return end - size;
        if (!below || below->address <= lowest)
            return 0;
        uint64_t room = strcmp(below->path, "[stack]") == 0 ? stack_room(maps) : 0;
        if (below->address - room < end)
            end = below->address - room;
    }
}
