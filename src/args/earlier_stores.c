#include "args/earlier_stores.h"

#include <string.h>

struct use_summary {
    bool reads, builds;
};

static struct use_summary summarise(const struct object_use *use)
{
    struct use_summary summary = {0};
    for (const struct byte_use *byte = use->bytes; byte < use->bytes + use->size; byte++) {
        summary.reads |= byte->is_read;
        summary.builds |= byte->written_bits || byte->is_handed;
    }
    return summary;
}

// Adds what was done to the object earlier.
static void add_stores(struct object_use *stores, const struct object_use *earlier)
{
    for (int64_t i = 0; i < stores->size; i++) {
        struct byte_use *byte = &stores->bytes[i], old = earlier->bytes[i];
        if (!byte->written_bits) {
            byte->is_zero = old.is_zero;
            byte->is_cleared = old.is_cleared;
        }
        byte->written_bits |= old.written_bits;
        byte->is_handed |= old.is_handed;
        byte->starts_run |= old.starts_run;
    }
}

static bool find_variable(struct values *values, struct rooted start, uint64_t earlier,
                          uint64_t later)
{
    scoped_vec struct lasting_variables variables = {0};
    debug_info_list_lasting(values->debug_info, earlier, later, &variables);
    vec_each (variable, &variables) {
        struct rooted slot = accesses_frame_slot(values->image, later, variable->place.address);
        if (rooted_alike(slot, start) &&
            (uint64_t)(start.offset - slot.offset) < type_size(variable->type))
            return true;
    }
    return false;
}

// Whether DWARF has one variable at `start` during both instructions.
static bool is_one_variable(struct values *values, struct rooted start, uint64_t earlier,
                            uint64_t later)
{
    static const bool answers[] = {false, true};
    uint64_t key[] = {earlier, later, start.id, (uint64_t)start.offset};
    const bool *answer = map_get_bytes(&values->call_graph.variables, key, sizeof key);
    if (!answer) {
        answer = &answers[find_variable(values, start, earlier, later)];
        map_put_bytes(&values->call_graph.variables, key, sizeof key, (void *)answer);
    }
    return *answer;
}

static bool is_destructor(const struct function *function)
{
    const char *name = function && function->symbol_count ? function->symbols[0]->name : "";
    return strstr(name, "D1Ev") || strstr(name, "D2Ev");
}

// The way back from a call, through what its caller has done to the object.
struct look_back {
    const struct object_use *use;
    struct object_use *stores;
    const struct access *call;
    struct rooted start;
    bool *is_awaited;    // NULL, or the bytes that are read later and whose store is yet to be met
    bool has_new_stores; // since the last use of the object that was met
    bool is_aside;       // of the first path
};

static bool awaits_store(const struct look_back *look)
{
    return look->is_awaited && memchr(look->is_awaited, true, (size_t)look->use->size);
}

// Objects take turns in a frame's slots, so an earlier use may have been of another one.
static bool is_same_object(const struct look_back *look, const struct access *access,
                           struct use_summary earlier)
{
    struct values *values = look->use->values;
    uint64_t then = access->address, now = look->call->address;
    if (awaits_store(look) && !is_destructor(access->callee))
        return true;
    if (is_one_variable(values, look->start, now, now))
        return is_one_variable(values, look->start, then, now);
    bool is_needed = false, is_written = false, has_surplus = false;
    for (int64_t i = 0; i < look->use->size; i++) {
        struct byte_use byte = look->use->bytes[i];
        is_needed |= byte.is_read || byte.is_handed;
        is_written |= byte.written_bits;
        has_surplus |= look->stores->bytes[i].written_bits && !byte.is_read && !byte.is_handed;
    }
    // A temporary is built by stores and calls, and used once.
    if (is_destructor(access->callee))
        return false;
    if (look->has_new_stores)
        return has_surplus && earlier.builds && (!is_needed || !earlier.reads);
    return is_needed ||
           (!is_written && !earlier.reads && !is_one_variable(values, look->start, then, then));
}

static bool touches(const struct access *access, const struct look_back *look)
{
    int64_t at = access->place.offset - look->start.offset;
    return rooted_alike(access->place, look->start) && at < look->use->size &&
           (at >= 0 || at + access->size > 0) && access->kind != ACCESS_CALL &&
           access->kind != ACCESS_ADVANCE;
}

// Whether the slot was another variable's during a call that had nothing to do with these bytes.
static bool has_changed_hands(const struct look_back *look, uint64_t then)
{
    struct values *values = look->use->values;
    uint64_t now = look->call->address;
    return (is_one_variable(values, look->start, now, now) ||
            is_one_variable(values, look->start, then, then)) &&
           !is_one_variable(values, look->start, then, now);
}

// A dead store to an earlier variable may lie among those that fill the object.
static bool is_of_other_variable(const struct look_back *look, const struct access *store)
{
    int64_t at = store->place.offset - look->start.offset;
    const struct byte_use *first = &look->use->bytes[at > 0 ? at : 0];
    struct values *values = look->use->values;
    uint64_t then = store->address, now = look->call->address;
    return !first->is_read && !first->is_handed && is_one_variable(values, look->start, now, now) &&
           !is_one_variable(values, look->start, then, now) &&
           is_one_variable(values, look->start, then, then);
}

static void await_reads(struct look_back *look, const struct object_use *use)
{
    for (int64_t i = 0; look->is_awaited && i < use->size; i++) {
        struct byte_use byte = use->bytes[i];
        look->is_awaited[i] =
            byte.is_read || (look->is_awaited[i] && !byte.written_bits && !byte.may_change);
    }
}

// What the caller reads after the call, as its destructor does, must have been stored before.
static void await_later_reads(struct look_back *look, struct accesses accesses)
{
    enum { MAX_LATER_ACCESSES = 256 };
    scoped_object_use later = object_use_new(look->use->values, look->use->size, true);
    int32_t call = (int32_t)(look->call - accesses.items);
    for (int32_t i = call + 1; (size_t)i < accesses.count && i < call + MAX_LATER_ACCESSES &&
                               accesses.items[i].previous >= call;
         i++) {
        const struct access *access = &accesses.items[i];
        later.visits = 0;
        if (touches(access, look) && (access->kind != ACCESS_PASS || access->is_meant))
            object_use_add_access(&later, access, look->start);
    }
    await_reads(look, &later);
    await_reads(look, look->use);
}

static void add_direct_store(struct look_back *look, const struct access *store)
{
    object_use_add_access(look->stores, store, look->start);
    int64_t at = store->place.offset - look->start.offset;
    for (int64_t i = at > 0 ? at : 0;
         look->is_awaited && i < at + store->size && i < look->use->size; i++)
        look->is_awaited[i] = false;
}

// Goes back from the access `last` until it comes to `end`. Returns the access that ends the search
// before that, or NO_ACCESS.
static int32_t walk_back(struct look_back *look, const struct access *accesses, int32_t last,
                         int32_t end)
{
    bool is_in_frame = look->start.root == ROOT_FRAME, has_met_call = false;
    // Another path has been left behind like a call, by the time of the one that passes the object.
    uint64_t unchecked_call = look->is_aside ? accesses[last].address : 0;
    for (int32_t i = last; i > end; i = accesses[i].previous) {
        const struct access *access = &accesses[i];
        has_met_call |= access->kind == ACCESS_CALL;
        unchecked_call = access->kind == ACCESS_CALL ? access->address : unchecked_call;
        bool is_pass = access->kind == ACCESS_PASS, is_read = access->kind == ACCESS_READ;
        if (access->address == look->call->address || !rooted_alike(access->place, look->start))
            continue;
        if (!is_pass && !is_read && touches(access, look)) {
            if (is_in_frame && !awaits_store(look)) {
                if (unchecked_call && has_changed_hands(look, unchecked_call))
                    return i;
                if (!unchecked_call && is_of_other_variable(look, access))
                    continue;
            }
            unchecked_call = 0;
            add_direct_store(look, access);
            bool is_update = access->previous != NO_ACCESS &&
                             accesses[access->previous].address == access->address;
            look->has_new_stores |= !is_update;
            continue;
        }
        if (is_pass ? access->place.offset - look->start.offset >= look->use->size
                    : !(is_read && is_in_frame && has_met_call && touches(access, look)))
            continue;
        scoped_object_use earlier = object_use_new(look->use->values, look->use->size, is_in_frame);
        object_use_add_access(&earlier, access, look->start);
        struct use_summary summary = summarise(&earlier);
        if (!summary.reads && !summary.builds && !(access->is_meant && touches(access, look)))
            continue;
        if (is_in_frame && !is_same_object(look, access, summary))
            return i;
        add_stores(look->stores, &earlier);
        await_reads(look, &earlier);
        unchecked_call = 0;
        has_met_call = look->has_new_stores = false;
    }
    return NO_ACCESS;
}

int32_t earlier_stores_find(const struct passed_object *object, struct object_use *stores)
{
    scoped_free bool *is_awaited = object->has_container && object->start.root == ROOT_FRAME
                                       ? xcalloc((size_t)stores->size + 1, sizeof(bool))
                                       : NULL;
    struct look_back look = {object->use, stores, object->call, object->start,
                             .is_awaited = is_awaited};
    if (is_awaited)
        await_later_reads(&look, object->accesses);
    return walk_back(&look, object->accesses.items, object->call->previous, NO_ACCESS);
}

// On another path, the object does not stay as it was cleared.
static void add_other_path(struct object_use *stores, const struct object_use *other)
{
    add_stores(stores, other);
    for (int64_t i = 0; i < stores->size; i++)
        if (other->bytes[i].written_bits && !other->bytes[i].is_cleared)
            stores->bytes[i].is_cleared = false;
}

void earlier_stores_find_aside(const struct passed_object *object, int32_t limit,
                               struct object_use *stores)
{
    struct accesses accesses = object->accesses;
    int32_t call = (int32_t)(object->call - accesses.items);
    scoped_free bool *leads_to_call = xcalloc(accesses.count, sizeof(bool));
    for (int32_t i = object->call->previous; i != NO_ACCESS; i = accesses.items[i].previous)
        leads_to_call[i] = true;
    for (const struct access_join *join = accesses.joins;
         join < accesses.joins + accesses.join_count; join++) {
        if (join->onto <= limit || !leads_to_call[join->onto])
            continue;
        int32_t fork = join->from;
        bool has_object = false;
        for (; fork != NO_ACCESS && fork != call && !leads_to_call[fork];
             fork = accesses.items[fork].previous)
            has_object |= rooted_alike(accesses.items[fork].place, object->start);
        if (fork == call)
            continue;
        for (int32_t i = join->from; i != fork; i = accesses.items[i].previous)
            leads_to_call[i] = true;
        if (!has_object)
            continue;
        scoped_object_use other = object_use_new(stores->values, stores->size, stores->is_in_frame);
        struct look_back look = {object->use, &other, object->call, object->start,
                                 .is_aside = true};
        walk_back(&look, accesses.items, join->from, fork);
        add_other_path(stores, &other);
    }
}
