// A hash map from numbers, or from runs of bytes, to pointers. A zeroed map is empty. One map takes
// one kind of key. It copies byte keys, and never owns a value; NULL means absent.
#pragma once

#include "base/arena.h"

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t number; // the key, or the hash of `bytes`
    char *bytes;     // followed by a NUL
    void *value;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
    struct arena keys;
};

void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);
// Returns the value that it removed.
void *map_remove(struct map *map, uint64_t key);

void *map_get_bytes(const struct map *map, const void *key, size_t length);
void map_put_bytes(struct map *map, const void *key, size_t length, void *value);
void *map_get_text(const struct map *map, const char *key);
void map_put_text(struct map *map, const char *key, void *value);

// Makes room for `count` entries in all, which saves growing in steps.
void map_reserve(struct map *map, size_t count);
void map_fini(struct map *map);

uint64_t map_hash(const void *bytes, size_t length);

// The entry after `entry`, or the first one for NULL. The map must not change during a walk.
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);

#define map_each(entry, map)                                                                       \
    for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

#define scoped_map __attribute__((cleanup(map_fini))) struct map
