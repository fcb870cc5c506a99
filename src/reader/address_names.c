#include "reader/address_names.h"

#include "base/vec.h"

#include <string.h>

// The symbols of one object, by address.
struct named_object {
    VEC_OF(struct symbol_name);
    uint64_t clock_offset_ns, shift_ns; // of its trace
};

struct object_stay {
    uint64_t from_ns, until_ns;
};

// One object at one place in a process, which may load it there again and again. The stays are in
// order of time.
struct object_place {
    VEC_OF(struct object_stay);
    const struct named_object *object;
    uint64_t start, end, bias;
};

struct object_places {
    VEC_OF(struct object_place);
};

// How many items of a vector that is sorted by `member` have one of at most `wanted`.
#define RANK(vector, member, wanted)                                                               \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (vector)->count; low_ < high_;) {                                      \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            if ((vector)->items[middle_].member <= (wanted))                                       \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

#define INSERT(vector, index, item)                                                                \
    do {                                                                                           \
        vec_reserve(vector, (vector)->count + 1);                                                  \
        memmove((vector)->items + (index) + 1, (vector)->items + (index),                          \
                ((vector)->count++ - (index)) * vec_item_size(vector));                            \
        (vector)->items[index] = (item);                                                           \
    } while (0)

static void free_places(struct object_places *places)
{
    vec_each (place, places)
        vec_fini(place);
    vec_fini(places);
    free(places);
}

void address_names_fini(struct address_names *names)
{
    map_each (entry, &names->objects)
        vec_fini((struct named_object *)entry->value);
    map_fini(&names->objects);
    map_each (entry, &names->processes)
        free_places(entry->value);
    map_fini(&names->processes);
    arena_fini(&names->arena);
}

void address_names_begin_trace(struct address_names *names)
{
    names->object_base += 1ULL << 32;
    names->clock_offset_ns = 0;
}

void address_names_shift(struct address_names *names, uint64_t clock_offset_ns, uint64_t shift_ns)
{
    map_each (entry, &names->objects) {
        struct named_object *object = entry->value;
        if (object->clock_offset_ns == clock_offset_ns)
            object->shift_ns = shift_ns;
    }
}

static struct named_object *open_object(struct address_names *names, uint32_t number)
{
    struct named_object *object = map_get(&names->objects, names->object_base + number);
    if (!object) {
        object = arena_new(&names->arena, struct named_object);
        object->clock_offset_ns = names->clock_offset_ns;
        map_put(&names->objects, names->object_base + number, object);
    }
    return object;
}

void address_names_add_symbol(struct address_names *names, const struct symbol_name *symbol)
{
    struct named_object *object = open_object(names, symbol->object);
    struct symbol_name copy = *symbol;
    copy.name = arena_strdup(&names->arena, symbol->name);
    size_t rank = RANK(object, address, symbol->address);
    INSERT(object, rank, copy);
}

static struct object_place *open_place(struct address_names *names,
                                       const struct object_mapping *mapping)
{
    struct object_places *places = map_get(&names->processes, (uint32_t)mapping->pid);
    if (!places)
        map_put(&names->processes, (uint32_t)mapping->pid, places = xcalloc(1, sizeof *places));
    const struct named_object *object = open_object(names, mapping->object);
    vec_each (place, places)
        if (place->object == object && place->bias == mapping->bias)
            return place;
    vec_push(places, (struct object_place){.object = object,
                                           .start = mapping->start,
                                           .end = mapping->end,
                                           .bias = mapping->bias});
    return vec_last(places);
}

void address_names_add_mapping(struct address_names *names, const struct object_mapping *mapping)
{
    struct object_place *place = open_place(names, mapping);
    struct object_stay stay = {mapping->from_ns, mapping->until_ns};
    size_t rank = RANK(place, from_ns, stay.from_ns);
    if (rank && place->items[rank - 1].from_ns == stay.from_ns) {
        place->items[rank - 1] = stay;
    } else {
        INSERT(place, rank, stay);
        names->stay_count++;
    }
}

// Returns how many stays are left.
static size_t purge_places(struct object_places *places, uint64_t until_ns)
{
    size_t left = 0;
    for (size_t i = places->count; i--;) {
        struct object_place *place = &places->items[i];
        size_t kept = 0;
        vec_each (stay, place)
            if (stay->until_ns >= until_ns)
                place->items[kept++] = *stay;
        left += place->count = kept;
        if (!kept) {
            vec_fini(place);
            vec_swap_remove(places, i);
        }
    }
    return left;
}

void address_names_purge(struct address_names *names, uint64_t until_ns)
{
    enum { FEW = 4096 };
    if (names->stay_count < 2 * names->stays_at_last_purge + FEW)
        return;
    scoped_vec vec(uint64_t) emptied = {0};
    names->stay_count = 0;
    map_each (entry, &names->processes) {
        size_t left = purge_places(entry->value, until_ns);
        names->stay_count += left;
        if (!left)
            vec_push(&emptied, entry->number);
    }
    vec_each (pid, &emptied)
        free_places(map_remove(&names->processes, *pid));
    names->stays_at_last_purge = names->stay_count;
}

static const struct symbol_name *find_symbol(const struct object_place *place, uint64_t remote_addr)
{
    uint64_t address = remote_addr - place->bias;
    size_t rank = RANK(place->object, address, address);
    const struct symbol_name *symbol = rank ? &place->object->items[rank - 1] : NULL;
    return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

// When the stay began that has `time_ns`; 0 if there is none.
static uint64_t find_stay(const struct object_place *place, uint64_t time_ns)
{
    uint64_t shift_ns = place->object->shift_ns;
    if (time_ns < shift_ns)
        return 0;
    time_ns -= shift_ns;
    size_t rank = RANK(place, from_ns, time_ns);
    return rank && time_ns < place->items[rank - 1].until_ns
               ? place->items[rank - 1].from_ns + shift_ns
               : 0;
}

const struct symbol_name *address_names_find(const struct address_names *names, int32_t pid,
                                             uint64_t time_ns, uint64_t remote_addr,
                                             uint64_t *offset)
{
    const struct object_places *places = map_get(&names->processes, (uint32_t)pid);
    const struct object_place *found = NULL;
    uint64_t latest_ns = 0; // a session that was killed has not told of the ends
    for (size_t i = 0; places && i < places->count; i++) {
        const struct object_place *place = &places->items[i];
        if (remote_addr < place->start || remote_addr >= place->end)
            continue;
        if (time_ns != ANY_TIME) {
            uint64_t from_ns = find_stay(place, time_ns);
            if (from_ns <= latest_ns)
                continue;
            latest_ns = from_ns;
        } else if (found) {
            return NULL;
        }
        found = place;
    }
    const struct symbol_name *symbol = found ? find_symbol(found, remote_addr) : NULL;
    if (symbol)
        *offset = remote_addr - found->bias - symbol->address;
    return symbol;
}
