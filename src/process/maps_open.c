#include "process/maps_open.h"

#include "base/file.h"
#include "base/saved_root.h"
#include "process/files.h"
#include "process/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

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

// The ways to a mapped file that do not depend on its name in the process's root.
struct aliases {
    struct strings paths;
    struct arena arena;
};

static void aliases_fini(struct aliases *aliases)
{
    vec_fini(&aliases->paths);
    arena_fini(&aliases->arena);
}

#define scoped_aliases __attribute__((cleanup(aliases_fini))) struct aliases

static void add_links(const struct maps *maps, const struct mapping *mapping,
                      struct aliases *aliases)
{
    vec_push(&aliases->paths, arena_format(&aliases->arena, "/proc/%d/exe", maps->tid));
    // Only root can follow this one.
    vec_push(&aliases->paths,
             arena_format(&aliases->arena, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, maps->tid,
                          mapping->address, mapping->end));
}

// A library in a memfd is loaded through a descriptor, which the process often keeps.
static int open_through_descriptor(const struct maps *maps, const struct mapping *mapping)
{
    enum { MAX_DESCRIPTORS = 256 };
    char target[PATH_MAX];
    for (int number = 0; number < MAX_DESCRIPTORS; number++) {
        scoped_free char *link = xformat("/proc/%d/fd/%d", maps->tid, number);
        ssize_t length = readlink(link, target, sizeof target - 1);
        target[length < 0 ? 0 : length] = 0;
        int fd =
            strcmp(target, mapping->path) ? -1 : open_like(mapping, SAME_INODE, ROOT_OWN, link);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

// A page that was written, by a relocation or a patch, is the process's own and not the file's.
static bool is_file_page(pid_t tid, uint64_t remote_addr)
{
    enum { FILE_PAGE_BIT = 61 };
    scoped_free char *path = xformat("/proc/%d/pagemap", tid);
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t entry = 0;
    return fd >= 0 &&
           file_read_at(fd, &entry, sizeof entry,
                        remote_addr / (uint64_t)getpagesize() * sizeof entry) &&
           entry >> FILE_PAGE_BIT & 1;
}

// Memory that cannot be read shows no difference.
static bool memory_differs(const struct maps *maps, const struct mapping *mapping,
                           struct snapshot *snapshot, size_t sample_bytes)
{
    scoped_fd memory_fd = -1;
    if (error_discard(memory_open(maps->tid, &memory_fd)))
        return false;
    size_t page_size = (size_t)getpagesize();
    scoped_free uint8_t *page = xrealloc(NULL, page_size, 1);
    vec_each (part, maps) {
        if (part->inode != mapping->inode || part->device != mapping->device || part->is_writable)
            continue;
        for (uint64_t at = 0; at < sample_bytes && at < part->end - part->address; at += page_size)
            if (!error_discard(memory_read(memory_fd, part->address + at, page, page_size)) &&
                !snapshot_agrees(snapshot, part->file_offset + at, page, page_size) &&
                is_file_page(maps->tid, part->address + at))
                return true;
    }
    return false;
}

static bool is_like_memory(const struct maps *maps, const struct mapping *mapping, int fd)
{
    scoped_aliases own = {0};
    const char *path = arena_format(&own.arena, "/proc/self/fd/%d", fd);
    vec_push(&own.paths, path);
    struct file_location location = {.path = path, .aliases = own.paths};
    scoped(snapshot) snapshot = NULL;
    return !error_discard(snapshot_new(fd, path, &location, &snapshot)) &&
           !memory_differs(maps, mapping, snapshot, SNAPSHOT_SMALL_BYTES);
}

struct error *maps_replaced_error(void)
{
    return error_hint(error_new("its file has been deleted or replaced"),
                      "restart the process, or run graft as root");
}

struct error *maps_open(const struct maps *maps, const struct mapping *mapping, int *fd)
{
    scoped_process_root root;
    process_root_init(&root, maps->tid);
    const char *inside = process_root_inside(&root, mapping->path);
    if (inside && (*fd = open_like(mapping, SAME_INODE, root.fd, inside)) >= 0)
        return NULL;
    // The process may have changed its root, or its mounts, since it loaded the file.
    if ((*fd = open_like(mapping, root.shares_mounts ? SAME_INODE : SAME_DEVICE_AND_INODE, ROOT_OWN,
                         mapping->path)) >= 0)
        return NULL;
    int cause = errno;
    scoped_aliases links = {0};
    add_links(maps, mapping, &links);
    vec_each (link, &links.paths)
        if ((*fd = open_like(mapping, SAME_INODE, ROOT_OWN, *link)) >= 0)
            return NULL;
    if (maps_path_is_deleted(mapping->path))
        return (*fd = open_through_descriptor(maps, mapping)) >= 0 ? NULL : maps_replaced_error();
    if (!inside || (*fd = open_like(mapping, SAME_PATH, root.fd, inside)) < 0)
        return error_os(inside ? errno : cause, "cannot open %s", mapping->path);
    // Either an overlay numbers its inodes differently, or the file was replaced just now.
    if (is_like_memory(maps, mapping, *fd))
        return NULL;
    close(take_fd(fd));
    return maps_replaced_error();
}

static void find_aliases(const struct maps *maps, const struct mapping *mapping,
                         struct aliases *aliases)
{
    vec_push(&aliases->paths, mapping->path);
    add_links(maps, mapping, aliases);
}

struct error *maps_read_image(const struct maps *maps, const struct mapping *mapping, int fd,
                              struct image **image)
{
    scoped_process_root root;
    process_root_init(&root, maps->tid);
    scoped_free char *path = xstrndup(mapping->path, maps_path_length(mapping->path));
    const char *inside = process_root_inside(&root, path);
    scoped_aliases aliases = {0};
    find_aliases(maps, mapping, &aliases);
    // What was loaded before a chroot() has its debug files outside, too.
    struct file_location location = {
        .root = saved_root_add(inside || !root.shares_mounts ? root.fd : ROOT_OWN),
        .path = inside ? inside : path,
        .aliases = aliases.paths};
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return error_os(errno, "cannot open %s", path);
    return image_open_fd(copy, path, &location, image);
}

struct error *maps_open_image(const struct maps *maps, const struct mapping *mapping,
                              struct image **out)
{
    scoped_fd fd = -1;
    TRY(maps_open(maps, mapping, &fd));
    scoped(image) image = NULL;
    TRY(maps_read_image(maps, mapping, fd, &image));
    if (maps_is_overlay_file(fd) && !maps_holds_image(maps, mapping, image, SNAPSHOT_SMALL_BYTES))
        return maps_replaced_error();
    *out = take(image);
    return NULL;
}

void maps_set_aliases(const struct maps *maps, const struct mapping *mapping, struct image *image)
{
    scoped_aliases aliases = {0};
    find_aliases(maps, mapping, &aliases);
    snapshot_set_aliases(image_snapshot(image), &aliases.paths);
}

bool maps_is_overlay_file(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

bool maps_holds_image(const struct maps *maps, const struct mapping *mapping,
                      const struct image *image, size_t sample_bytes)
{
    return !memory_differs(maps, mapping, image_snapshot(image), sample_bytes);
}
