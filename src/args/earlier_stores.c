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

static bool is_one_variable(struct values *values, struct rooted start, uint64_t earlier,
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
    bool has_new_stores; // since the last use of the object that was met
};

// Objects take turns in a frame's slots, so an earlier use may have been of another one.
static bool is_same_object(const struct look_back *look, const struct access *access,
                           struct use_summary earlier)
{
    struct values *values = look->use->values;
    uint64_t then = access->address, now = look->call->address;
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

void earlier_stores_find(const struct access *accesses, const struct access *call,
                         struct rooted start, const struct object_use *use,
                         struct object_use *stores)
{
    struct look_back look = {use, stores, call, start, false};
    bool is_in_frame = look.start.root == ROOT_FRAME, has_met_call = false;
    uint64_t unchecked_call = 0;
    for (int32_t i = look.call->previous; i != NO_ACCESS; i = accesses[i].previous) {
        const struct access *access = &accesses[i];
        has_met_call |= access->kind == ACCESS_CALL;
        unchecked_call = access->kind == ACCESS_CALL ? access->address : unchecked_call;
        bool is_pass = access->kind == ACCESS_PASS, is_read = access->kind == ACCESS_READ;
        if (access->address == look.call->address || !rooted_alike(access->place, look.start))
            continue;
        if (!is_pass && !is_read && touches(access, &look)) {
            if (is_in_frame && unchecked_call && has_changed_hands(&look, unchecked_call))
                return;
            unchecked_call = 0;
            object_use_add_access(look.stores, access, look.start);
            bool is_update = access->previous != NO_ACCESS &&
                             accesses[access->previous].address == access->address;
            look.has_new_stores |= !is_update;
            continue;
        }
        if (is_pass ? access->place.offset - look.start.offset >= look.use->size
                    : !(is_read && is_in_frame && has_met_call && touches(access, &look)))
            continue;
        scoped_object_use earlier = object_use_new(use->values, use->size, is_in_frame);
        object_use_add_access(&earlier, access, look.start);
        struct use_summary summary = summarise(&earlier);
        if (!summary.reads && !summary.builds && !(access->is_meant && touches(access, &look)))
            continue;
        if (is_in_frame && !is_same_object(&look, access, summary))
            return;
        add_stores(look.stores, &earlier);
        unchecked_call = 0;
        has_met_call = look.has_new_stores = false;
    }
}
