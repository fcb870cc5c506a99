#include "inject/object_cache.h"

#include "abi/provider.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/snapshot.h"
#include "process/maps_open.h"
#include "process/proc.h"

#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

// What an inode number stood for when it was last seen.
struct cached_inode {
    struct code_file *file;
    struct code_file *earlier_file; // on an overlay, older processes go on mapping this one
    struct file_stamp stamp;
    long generation;       // tells apart the files that have had the number; 0 if unknown
    bool is_stamp_trusted; // any later write changes the stamp
    bool is_on_overlay;
};

// Files that have the same path, size and first bytes.
struct lookalikes {
    struct code_file *latest;
    unsigned count;
};

void object_cache_fini(struct object_cache *cache)
{
    vec_each (file, &cache->files) {
        image_free((*file)->image);
        error_free((*file)->failure);
    }
    libraries_fini(&cache->offered);
    vec_fini(&cache->files);
    vec_fini(&cache->resident_files);
    map_fini(&cache->by_inode);
    map_fini(&cache->by_content);
    map_fini(&cache->by_failure);
    arena_fini(&cache->arena);
}

static bool is_grafts(const struct mapping *mapping, bool counts_lttng)
{
    return strstr(mapping->path, "memfd:" PROVIDER_SONAME) ||
           (counts_lttng && strstr(mapping->path, "/liblttng-ust"));
}

static struct code_file *add_file(struct object_cache *cache, const struct mapping *mapping)
{
    struct code_file *file = arena_new(&cache->arena, struct code_file);
    file->path = arena_strdup(&cache->arena, mapping->path);
    vec_push(&cache->files, file);
    return file;
}

// Takes the error.
static struct code_file *add_failure(struct object_cache *cache, const struct mapping *mapping,
                                     struct error *error)
{
    scoped(error) failure = error;
    scoped_free char *key = xformat("%s\n%s", mapping->path, error->message);
    struct code_file *file = map_get_text(&cache->by_failure, key);
    if (!file) {
        file = add_file(cache, mapping);
        file->failure = take(failure);
        map_put_text(&cache->by_failure, key, file);
    }
    return file;
}

static bool is_usable(const struct code_file *file)
{
    return file && file->image && !image_is_stale(file->image);
}

static bool has_path(const struct code_file *file, const struct mapping *mapping)
{
    size_t length = maps_path_length(mapping->path);
    return maps_path_length(file->path) == length && memcmp(file->path, mapping->path, length) == 0;
}

static bool is_current(const struct cached_inode *inode, const struct file_stamp *stamp)
{
    return inode->is_stamp_trusted && file_stamps_equal(&inode->stamp, stamp) &&
           is_usable(inode->file);
}

// A write through a shared mapping changes the stamp only if the page is clean, which takes half a
// minute, or for ever in a memfd. A small file is cheap enough to compare until then.
static bool can_trust(const struct file_stamp *stamp)
{
    const int64_t writeback_ns = 60 * NS_PER_S;
    return stamp->size > SNAPSHOT_SMALL_BYTES
               ? file_stamp_is_older(stamp, 0)
               : stamp->is_linked && file_stamp_is_older(stamp, writeback_ns);
}

static struct lookalikes *find_lookalikes(struct object_cache *cache, const struct mapping *mapping,
                                          int fd, uint64_t size)
{
    uint8_t start[16 << 10];
    size_t length = size < sizeof start ? size : sizeof start;
    uint64_t key[] = {map_hash(mapping->path, maps_path_length(mapping->path)), size,
                      file_read_at(fd, start, length, 0) ? map_hash(start, length) : 0};
    struct lookalikes *lookalikes = map_get_bytes(&cache->by_content, key, sizeof key);
    if (!lookalikes) {
        lookalikes = arena_new(&cache->arena, struct lookalikes);
        map_put_bytes(&cache->by_content, key, sizeof key, lookalikes);
    }
    return lookalikes;
}

void object_cache_offer(struct object_cache *cache, struct image *image)
{
    vec_push(&cache->offered, image);
}

void object_cache_drop_offers(struct object_cache *cache)
{
    libraries_fini(&cache->offered);
}

static struct image *take_offered(struct object_cache *cache, const struct mapping *mapping, int fd)
{
    for (size_t i = 0; i < cache->offered.count; i++) {
        if (strcmp(image_facts(cache->offered.items[i])->path, mapping->path) != 0)
            continue;
        scoped(image) image = cache->offered.items[i];
        vec_swap_remove(&cache->offered, i);
        struct file_stamp stamp = file_stamp_of_fd(fd);
        struct snapshot *snapshot = image_snapshot(image);
        bool is_same = snapshot_has_stamp(snapshot, &stamp) || snapshot_revalidate(snapshot, fd);
        return is_same && !image_is_stale(image) ? take(image) : NULL;
    }
    return NULL;
}

// A fresh copy of a program shares the image of the last. That takes all of the earlier bytes, so a
// large file is loaded whole once it keeps coming back.
static struct code_file *find_by_content(struct object_cache *cache, const struct maps *maps,
                                         const struct mapping *mapping, int fd, uint64_t size)
{
    enum { COPIES_BEFORE_LOADING = 3, MAX_LOADED_BYTES = 256 << 20 };
    struct lookalikes *lookalikes = find_lookalikes(cache, mapping, fd, size);
    struct code_file *file = lookalikes->latest;
    if (is_usable(file) && has_path(file, mapping) &&
        snapshot_revalidate(image_snapshot(file->image), fd))
        return file;
    struct image *image = take_offered(cache, mapping, fd);
    struct error *error = image ? NULL : maps_read_image(maps, mapping, fd, &image);
    if (error)
        return add_failure(cache, mapping, error);
    if (++lookalikes->count == COPIES_BEFORE_LOADING && size <= MAX_LOADED_BYTES)
        snapshot_load(image_snapshot(image), 0, size);
    lookalikes->latest = add_file(cache, mapping);
    lookalikes->latest->image = image;
    return lookalikes->latest;
}

static void refresh(struct object_cache *cache, const struct maps *maps,
                    const struct mapping *mapping, int fd, struct cached_inode *inode)
{
    struct cached_inode now = {
        .file = inode->file, .earlier_file = inode->earlier_file, .stamp = file_stamp_of_fd(fd)};
    if (is_current(inode, &now.stamp))
        return;
    now.is_stamp_trusted = can_trust(&now.stamp);
    now.is_on_overlay = maps_is_overlay_file(fd);
    ioctl(fd, FS_IOC_GETVERSION, &now.generation);

    // A renamed file keeps its image. A new file needs its own name, even with the same content.
    bool is_same_inode = now.generation && now.generation == inode->generation;
    if (!is_usable(now.file) || !(is_same_inode || has_path(now.file, mapping)) ||
        !snapshot_revalidate(image_snapshot(now.file->image), fd)) {
        now.earlier_file = now.file;
        now.file = find_by_content(cache, maps, mapping, fd, now.stamp.size);
    }
    *inode = now;
}

static struct cached_inode *find_inode(struct object_cache *cache, const struct mapping *mapping)
{
    uint64_t key[] = {mapping->device, mapping->inode};
    struct cached_inode *inode = map_get_bytes(&cache->by_inode, key, sizeof key);
    if (!inode) {
        inode = arena_new(&cache->arena, struct cached_inode);
        map_put_bytes(&cache->by_inode, key, sizeof key, inode);
    }
    return inode;
}

static bool is_in_memory(const struct code_file *file, const struct maps *maps,
                         const struct mapping *mapping, size_t sample_bytes)
{
    return is_usable(file) && maps_holds_image(maps, mapping, file->image, sample_bytes);
}

static struct code_file *find_file(struct object_cache *cache, const struct maps *maps,
                                   const struct mapping *mapping)
{
    struct cached_inode *inode = find_inode(cache, mapping);
    scoped_free char *path = xformat("/proc/%d/root%s", maps->tid, mapping->path);
    struct file_stamp stamp = file_stamp_of_path(path);
    bool is_known = stamp.inode == mapping->inode && is_current(inode, &stamp);
    if (!is_known) {
        scoped_fd fd = -1;
        scoped(error) error = maps_open(maps, mapping, &fd);
        // Of a deleted file, only the process's memory may be left to compare with.
        if (error && inode->file && has_path(inode->file, mapping) &&
            is_in_memory(inode->file, maps, mapping, SNAPSHOT_SMALL_BYTES))
            return inode->file;
        if (error)
            return add_failure(cache, mapping, take(error));
        refresh(cache, maps, mapping, fd, inode);
    }
    size_t sample_bytes = is_known ? (size_t)getpagesize() : SNAPSHOT_SMALL_BYTES;
    if (!inode->is_on_overlay || !inode->file->image ||
        is_in_memory(inode->file, maps, mapping, sample_bytes))
        return inode->file;
    if (is_in_memory(inode->earlier_file, maps, mapping, SNAPSHOT_SMALL_BYTES))
        return inode->earlier_file;
    return add_failure(cache, mapping, maps_replaced_error());
}

// Code is most of what gets copied, and a build may run thousands of programs once each.
static void unload_unused(struct object_cache *cache)
{
    enum { NEWER_FILES = 32 };
    for (size_t i = cache->resident_files.count; i--;) {
        struct code_file *file = cache->resident_files.items[i];
        if (cache->files.count - file->last_use < NEWER_FILES)
            continue;
        if (proc_thread_exists(file->last_tid, file->last_tid)) {
            file->last_use = cache->files.count;
            continue;
        }
        image_unload_code(file->image);
        file->is_resident = false;
        vec_swap_remove(&cache->resident_files, i);
    }
}

static void note_use(struct object_cache *cache, struct code_file *file, pid_t tid)
{
    file->last_tid = tid;
    file->last_use = cache->files.count;
    if (file->is_resident)
        return;
    file->is_resident = true;
    vec_push(&cache->resident_files, file);
    unload_unused(cache);
}

const struct code_file *object_cache_file(struct object_cache *cache, const struct maps *maps,
                                          const struct mapping *mapping)
{
    static const struct code_file own;
    if (is_grafts(mapping, cache->leaves_out_lttng))
        return &own;
    struct code_file *file = find_file(cache, maps, mapping);
    if (file->image) {
        maps_set_aliases(maps, mapping, file->image);
        note_use(cache, file, maps->tid);
    }
    return file;
}
