#include "base/map.h"

#include "base/memory.h"

#include <endian.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static uint64_t mix(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15; // 2^64 divided by the golden ratio
    return value ^ (value >> 32);
}

// The bytes after the last whole word, in the order of a little-endian load.
static uint64_t last_word(const uint8_t *bytes, size_t length)
{
    uint64_t word = 0;
    size_t rest = length % sizeof word;
    if (length > sizeof word) {
        memcpy(&word, bytes + length - sizeof word, sizeof word);
        return le64toh(word) >> 8 * (sizeof word - rest);
    }
    while (rest--)
        word = word << 8 | bytes[rest];
    return word;
}

uint64_t map_hash(const void *bytes, size_t length)
{
    uint64_t hash = length;
    for (size_t at = 0; at < length; at += sizeof hash) {
        uint64_t word = 0;
        if (length - at >= sizeof word)
            memcpy(&word, (const char *)bytes + at, sizeof word);
        else
            word = last_word(bytes, length);
        hash = mix(hash ^ word);
    }
    return hash;
}

static size_t home_of(const struct map *map, uint64_t number)
{
    return mix(number) & (map->capacity - 1);
}

struct byte_key {
    size_t length;
    char bytes[];
};

static bool has_bytes(const struct map_entry *entry, const void *bytes, size_t length)
{
    const struct byte_key *key = (const void *)(entry->bytes - offsetof(struct byte_key, bytes));
    return key->length == length && memcmp(key->bytes, bytes, length) == 0;
}

// The entry that holds the key, or else the empty one where it belongs.
static inline struct map_entry *find(const struct map *map, uint64_t number, const void *bytes,
                                     size_t length)
{
    for (size_t at = home_of(map, number);; at = (at + 1) & (map->capacity - 1)) {
        struct map_entry *entry = &map->entries[at];
        if (!entry->value ||
            (entry->number == number && (!bytes || has_bytes(entry, bytes, length))))
            return entry;
    }
}

void map_reserve(struct map *map, size_t count)
{
    if (count * 2 <= map->capacity)
        return;
    struct map smaller = *map;
    for (map->capacity = 16; map->capacity < count * 2;)
        map->capacity *= 2;
    map->entries = xcalloc(map->capacity, sizeof *map->entries);
    map_each (entry, &smaller) {
        size_t at = home_of(map, entry->number);
        while (map->entries[at].value)
            at = (at + 1) & (map->capacity - 1);
        map->entries[at] = *entry;
    }
    free(smaller.entries);
}

static char *copy_key(struct map *map, const void *bytes, size_t length)
{
    struct byte_key *key = arena_alloc(&map->keys, 1, sizeof *key + length + 1);
    key->length = length;
    return memcpy(key->bytes, bytes, length);
}

static void put(struct map *map, uint64_t number, const void *bytes, size_t length, void *value)
{
    map_reserve(map, map->count + 1);
    struct map_entry *entry = find(map, number, bytes, length);
    if (!entry->value) {
        char *copy = bytes ? copy_key(map, bytes, length) : NULL;
        *entry = (struct map_entry){.number = number, .bytes = copy};
        map->count++;
    }
    entry->value = value;
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? find(map, key, NULL, 0)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value)
{
    if (value)
        put(map, key, NULL, 0, value);
    else
        map_remove(map, key);
}

void *map_remove(struct map *map, uint64_t key)
{
    void *value = map_get(map, key);
    if (!value)
        return NULL;
    // Close the gap, or a search for a later entry of the same run would stop at it.
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(find(map, key, NULL, 0) - map->entries);
    for (size_t at = (gap + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].number)) & mask) >= ((at - gap) & mask)) {
            map->entries[gap] = map->entries[at];
            gap = at;
        }
    }
    map->entries[gap] = (struct map_entry){0};
    map->count--;
    return value;
}

void *map_get_bytes(const struct map *map, const void *key, size_t length)
{
    return map->count ? find(map, map_hash(key, length), key, length)->value : NULL;
}

void map_put_bytes(struct map *map, const void *key, size_t length, void *value)
{
    if (value)
        put(map, map_hash(key, length), key, length, value);
}

void *map_get_text(const struct map *map, const char *key)
{
    return map_get_bytes(map, key, strlen(key));
}

void map_put_text(struct map *map, const char *key, void *value)
{
    map_put_bytes(map, key, strlen(key), value);
}

struct map_entry *map_next(const struct map *map, const struct map_entry *entry)
{
    for (size_t at = entry ? (size_t)(entry - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].value)
            return &map->entries[at];
    return NULL;
}

void map_fini(struct map *map)
{
    arena_fini(&map->keys);
    free(map->entries);
    *map = (struct map){0};
}
