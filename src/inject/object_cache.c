#include "inject/object_cache.h"

#include "abi/provider.h"

#include <string.h>
#include <sys/stat.h>

void object_cache_fini(struct object_cache *cache)
{
    vec_each (file, &cache->files) {
        if ((*file)->image)
            image_free((*file)->image);
        error_free((*file)->failure);
    }
    vec_fini(&cache->files);
    map_fini(&cache->by_identity);
    arena_fini(&cache->arena);
}

static bool is_grafts(const struct mapping *mapping, bool counts_lttng)
{
    return strstr(mapping->path, "memfd:" PROVIDER_SONAME) ||
           (counts_lttng && strstr(mapping->path, "/liblttng-ust"));
}

const struct code_file *object_cache_file(struct object_cache *cache, const struct maps *maps,
                                          const struct mapping *mapping)
{
    static const struct code_file own;
    if (is_grafts(mapping, cache->leaves_out_lttng))
        return &own;
    // A rebuilt file may get the inode of the one that it replaces.
    scoped_free char *path = xformat("/proc/%d/root%s", maps->tid, mapping->path);
    struct stat status = {0};
    if (stat(path, &status) < 0 || status.st_ino != mapping->inode)
        status = (struct stat){0};
    uint64_t identity[] = {mapping->device, mapping->inode, (uint64_t)status.st_mtim.tv_sec,
                           (uint64_t)status.st_mtim.tv_nsec};
    struct code_file *known = map_get_bytes(&cache->by_identity, identity, sizeof identity);
    if (!known && !status.st_ino) // deleted since it was met
        known = map_get_bytes(&cache->by_identity, identity, 2 * sizeof *identity);
    if (!known) {
        known = arena_new(&cache->arena, struct code_file);
        known->path = arena_strdup(&cache->arena, mapping->path);
        known->failure = maps_open_image(maps, mapping, &known->image);
        vec_push(&cache->files, known);
        map_put_bytes(&cache->by_identity, identity, sizeof identity, known);
        map_put_bytes(&cache->by_identity, identity, 2 * sizeof *identity, known);
    }
    return known;
}
