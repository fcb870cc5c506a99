// The files that a session's processes have mapped as code. Each is read once, however many
// processes load it. An inode number proves nothing, since files are rewritten in place and numbers
// are reused: unless the file's timestamps rule out a change, its content is compared.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "image/libraries.h"
#include "process/maps.h"

// A file that a process has mapped as code. One of graft's own has neither image nor failure.
struct code_file {
    const char *path;
    struct image *image;
    struct error *failure; // why it has no image

    // For the cache alone.
    pid_t last_tid;   // that was seen to map it
    size_t last_use;  // how many files the cache had then
    bool is_resident; // its code has not been unloaded since
};

// A zeroed one is empty.
struct object_cache {
    bool leaves_out_lttng; // LTTng-UST's libraries count as graft's own, and get no probes
    struct map by_inode, by_content, by_failure;
    vec(struct code_file *) files, resident_files;
    struct libraries offered;
    struct arena arena;
};

void object_cache_fini(struct object_cache *cache);

// Takes an image that was opened in graft's own root, for when a process turns out to map that
// file.
void object_cache_offer(struct object_cache *cache, struct image *image);
// Frees those that no process has mapped.
void object_cache_drop_offers(struct object_cache *cache);

// The file and its image last as long as the cache.
const struct code_file *object_cache_file(struct object_cache *cache, const struct maps *maps,
                                          const struct mapping *mapping);
