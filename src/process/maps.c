#include "process/maps.h"

#include "image/address.h"
#include "process/files.h"
#include "process/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define DELETED " (deleted)"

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

static size_t path_length(const struct mapping *mapping)
{
    size_t length = strlen(mapping->path);
    size_t kept = length - strlen(DELETED);
    return length > strlen(DELETED) && strcmp(mapping->path + kept, DELETED) == 0 ? kept : length;
}

// How much shows that a file is the mapped one. Btrfs and overlays have one device number in the
// list of mappings and another for stat(), and an overlay may have another inode number too.
enum likeness { SAME_PATH, SAME_INODE, SAME_DEVICE_AND_INODE };

static int open_like(const struct mapping *mapping, enum likeness likeness, int root_fd,
                     const char *path)
{
    scoped_fd found = root_find(root_fd, path);
    struct stat status;
    if (found < 0 || fstat(found, &status) < 0)
        return -1;
    errno = ENOENT;
    if ((likeness >= SAME_INODE && status.st_ino != mapping->inode) ||
        (likeness >= SAME_DEVICE_AND_INODE && status.st_dev != mapping->device))
        return -1;
    return root_open_found(found);
}

// `path` is the mapping's, without the mark of a deleted file.
static struct error *open_mapped(const struct maps *maps, const struct mapping *mapping,
                                 const struct process_root *root, const char *path, int *fd)
{
    const char *inside = process_root_inside(root, mapping->path);
    if (inside && (*fd = open_like(mapping, SAME_INODE, root->fd, inside)) >= 0)
        return NULL;
    // The process may have changed its root, or its mounts, since it loaded the file.
    if ((*fd = open_like(mapping, root->shares_mounts ? SAME_INODE : SAME_DEVICE_AND_INODE,
                         ROOT_OWN, mapping->path)) >= 0)
        return NULL;
    int cause = errno;
    scoped_free char *executable = xformat("/proc/%d/exe", maps->tid);
    scoped_free char *direct = xformat("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, maps->tid,
                                       mapping->address, mapping->end);
    if ((*fd = open_like(mapping, SAME_INODE, ROOT_OWN, executable)) >= 0 ||
        (*fd = open_like(mapping, SAME_INODE, ROOT_OWN, direct)) >= 0)
        return NULL;
    if (strcmp(path, mapping->path) != 0)
        return error_hint(error_new("its file has been deleted or replaced"),
                          "restart the process, or run graft as root");
    if (inside && (*fd = open_like(mapping, SAME_PATH, root->fd, inside)) >= 0)
        return NULL;
    return error_os(inside ? errno : cause, "cannot open %s", path);
}

struct error *maps_open(const struct maps *maps, const struct mapping *mapping, int *fd)
{
    scoped_process_root root;
    process_root_init(&root, maps->tid);
    scoped_free char *path = xstrndup(mapping->path, path_length(mapping));
    return open_mapped(maps, mapping, &root, path, fd);
}

struct error *maps_open_image(const struct maps *maps, const struct mapping *mapping,
                              struct image **image)
{
    scoped_process_root root;
    process_root_init(&root, maps->tid);
    scoped_free char *path = xstrndup(mapping->path, path_length(mapping));
    int fd = -1;
    TRY(open_mapped(maps, mapping, &root, path, &fd));
    const char *inside = process_root_inside(&root, path);
    // What was loaded before a chroot() has its debug files outside, too.
    struct image_location location = {inside || !root.shares_mounts ? root.fd : ROOT_OWN,
                                      inside ? inside : path};
    return image_open_fd(fd, path, &location, image);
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
