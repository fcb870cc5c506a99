#include "consumer/address_spaces.h"

#include "process/proc.h"

#include <string.h>

struct inheritable_map {
    struct load_map map;
    uint64_t pool_inode;
};

static void free_map(struct inheritable_map *kept)
{
    vec_fini(&kept->map);
    free(kept);
}

static void free_space(struct address_space *space)
{
    vec_fini(space);
    free(space);
}

void address_spaces_fini(struct address_spaces *spaces)
{
    map_each (entry, &spaces->by_pid)
        free_space(entry->value);
    map_fini(&spaces->by_pid);
    map_each (entry, &spaces->load_maps)
        free_map(entry->value);
    map_fini(&spaces->load_maps);
    vec_fini(&spaces->ended);
}

struct object_mapping address_space_describe(const struct address_space *space,
                                             const struct residence *residence)
{
    return (struct object_mapping){.pid = space->pid,
                                   .object = residence->object.symbols->number,
                                   .start = residence->start,
                                   .end = residence->end,
                                   .bias = residence->object.bias,
                                   .from_ns = residence->from_ns,
                                   .until_ns = residence->until_ns};
}

static struct address_space *open_space(struct address_spaces *spaces, int32_t pid)
{
    struct address_space *space = map_get(&spaces->by_pid, (uint32_t)pid);
    if (!space) {
        space = xcalloc(1, sizeof *space);
        space->pid = pid;
        map_put(&spaces->by_pid, (uint32_t)pid, space);
    }
    space->has_ended = false;
    return space;
}

static void note_change(struct address_spaces *spaces, struct address_space *space,
                        uint64_t time_ns)
{
    space->inherited_map = 0;
    space->version = ++spaces->last_version;
    space->settled_ns = time_ns > space->settled_ns ? time_ns : space->settled_ns;
}

static void end_residence(struct address_spaces *spaces, struct address_space *space,
                          struct residence *residence, uint64_t time_ns)
{
    if (residence->until_ns != UINT64_MAX)
        return;
    residence->until_ns = time_ns > residence->from_ns ? time_ns : residence->from_ns;
    note_change(spaces, space, residence->until_ns);
    if (residence->is_told)
        vec_push(&spaces->ended, address_space_describe(space, residence));
}

static bool is_same(struct loaded_object a, struct loaded_object b)
{
    return a.symbols == b.symbols && a.bias == b.bias;
}

// Adds the objects of `map` that the space does not have at `from_ns`.
static void add_missing(struct address_spaces *spaces, struct address_space *space,
                        const struct load_map *map, uint64_t from_ns, uint64_t until_ns)
{
    vec_each (object, map) {
        bool is_there = false;
        vec_each (residence, space)
            is_there |= is_same(residence->object, *object) && residence->from_ns <= from_ns &&
                        from_ns < residence->until_ns;
        if (is_there)
            continue;
        vec_push(space, (struct residence){.start = object->symbols->start + object->bias,
                                           .end = object->symbols->end + object->bias,
                                           .object = *object,
                                           .from_ns = from_ns,
                                           .until_ns = until_ns,
                                           .is_executable = object == map->items});
        note_change(spaces, space, until_ns == UINT64_MAX ? from_ns : until_ns);
    }
}

static void forget_oldest_unloaded(struct address_space *space)
{
    size_t unloaded = 0, kept = 0;
    vec_each (residence, space)
        unloaded += residence->until_ns != UINT64_MAX;
    vec_each (residence, space) {
        if (unloaded > SPACE_MAX_UNLOADED && residence->until_ns != UINT64_MAX)
            unloaded--;
        else
            space->items[kept++] = *residence;
    }
    space->count = kept;
}

static void apply_map(struct address_spaces *spaces, struct address_space *space,
                      const struct load_map *map, uint64_t time_ns, uint64_t unload_ns)
{
    vec_each (residence, space) {
        bool stays = residence->until_ns != UINT64_MAX;
        for (size_t i = 0; !stays && i < map->count; i++)
            stays = is_same(residence->object, map->items[i]);
        if (!stays)
            end_residence(spaces, space, residence, unload_ns);
    }
    add_missing(spaces, space, map, time_ns, UINT64_MAX);
    forget_oldest_unloaded(space);
}

void address_spaces_change(struct address_spaces *spaces, struct load_change *change,
                           uint64_t time_ns, uint64_t unload_ns)
{
    struct address_space *space = open_space(spaces, change->pid);
    apply_map(spaces, space, &change->map, time_ns, unload_ns);
    if (!space->first_change_ns) {
        space->first_change_ns = time_ns;
        space->first_unload_ns = unload_ns;
    }
    if (change->number && !map_get(&spaces->load_maps, change->number)) {
        struct inheritable_map *kept = xcalloc(1, sizeof *kept);
        *kept = (struct inheritable_map){change->map, change->pool_inode};
        map_put(&spaces->load_maps, change->number, kept);
        change->map = (struct load_map){0};
    }
    vec_fini(&change->map);
}

void address_spaces_inherit(struct address_spaces *spaces, int32_t pid, uint32_t number,
                            uint64_t since_ns)
{
    const struct inheritable_map *kept = map_get(&spaces->load_maps, number);
    if (!kept)
        return;
    struct address_space *space = open_space(spaces, pid);
    if (space->inherited_map == number)
        return;
    if (space->first_change_ns > since_ns) {
        // The child has loaded a library, or another program, before its thread was found.
        if (space->first_unload_ns > since_ns)
            add_missing(spaces, space, &kept->map, since_ns, space->first_unload_ns);
    } else {
        space->first_change_ns = 0; // any was of an earlier process with this id
        apply_map(spaces, space, &kept->map, since_ns, since_ns);
        space->inherited_map = number;
    }
}

void address_spaces_doubt(struct address_spaces *spaces, int32_t pid, uint64_t since_ns)
{
    struct address_space *space = map_get(&spaces->by_pid, (uint32_t)pid);
    for (size_t i = 0; space && i < space->count; i++)
        if (!space->items[i].is_executable)
            end_residence(spaces, space, &space->items[i], since_ns);
}

void address_spaces_forget_pool(struct address_spaces *spaces, uint64_t pool_inode)
{
    scoped_vec vec(uint64_t) numbers = {0};
    map_each (entry, &spaces->load_maps)
        if (((const struct inheritable_map *)entry->value)->pool_inode == pool_inode)
            vec_push(&numbers, entry->number);
    vec_each (number, &numbers)
        free_map(map_remove(&spaces->load_maps, *number));
}

bool address_spaces_are_many(const struct address_spaces *spaces)
{
    return spaces->by_pid.count >= spaces->count_at_last_purge + SPACES_ENDED_AT_LEAST;
}

static void end_space(struct address_spaces *spaces, struct address_space *space, uint64_t now_ns)
{
    vec_each (residence, space)
        end_residence(spaces, space, residence, now_ns);
}

void address_spaces_purge(struct address_spaces *spaces, const struct map *unread, uint64_t now_ns)
{
    scoped_vec vec(struct address_space *) forgotten = {0};
    map_each (entry, &spaces->by_pid) {
        struct address_space *space = entry->value;
        if (map_get(unread, entry->number) || proc_thread_exists(space->pid, space->pid))
            space->has_ended = false;
        else if (space->has_ended)
            vec_push(&forgotten, space);
        else
            space->has_ended = true;
    }
    vec_each (space, &forgotten) {
        end_space(spaces, *space, now_ns);
        free_space(map_remove(&spaces->by_pid, (uint32_t)(*space)->pid));
    }
    spaces->count_at_last_purge = spaces->by_pid.count;
}

void address_spaces_end(struct address_spaces *spaces, uint64_t now_ns)
{
    map_each (entry, &spaces->by_pid)
        end_space(spaces, entry->value, now_ns);
}
