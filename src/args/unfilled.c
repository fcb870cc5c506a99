#include "args/unfilled.h"

#include "args/earlier_stores.h"
#include "args/object_shape.h"
#include "types/known.h"

#include <string.h>

enum { MAX_DEPTH = 4 };

struct gap_search {
    struct values *values;
    const struct function *function;
    bool is_llvm;
    struct object_shape shape;
    unsigned sites;
    unsigned makers;    // the sites whose callers have made the object
    uint8_t *omissions; // for each byte, how many of those are not seen to fill it
    bool *is_missing;
    bool has_doubt;
};

static struct object_use use_new(const struct gap_search *search, bool is_in_frame)
{
    return object_use_new(search->values, search->shape.size, is_in_frame);
}

// Where the object is that a call has copied to the stack, for its callee to find at `offset`.
static struct rooted find_copied(struct accesses accesses, const struct access *call,
                                 int64_t offset)
{
    for (int32_t i = call->previous; i != NO_ACCESS && accesses.items[i].kind != ACCESS_CALL;
         i = accesses.items[i].previous) {
        const struct access *access = &accesses.items[i];
        int64_t within = call->place.offset + offset - access->place.offset;
        if (access->kind == ACCESS_WRITE && rooted_alike(access->place, call->place) &&
            (uint64_t)within < access->size) {
            struct rooted source = access->source;
            source.offset += within;
            return source;
        }
    }
    return (struct rooted){0};
}

// Where the caller has the object that its callee finds at `start`.
static struct rooted find_passed(struct accesses accesses, const struct access *call,
                                 struct rooted start)
{
    if (start.root == ROOT_FRAME)
        return find_copied(accesses, call, start.offset);
    for (const struct access *pass = call - 1;
         pass >= accesses.items && pass->address == call->address; pass--) {
        if (rooted_alike(pass->value, start) && !pass->place.is_indexed) {
            struct rooted object = pass->place;
            object.offset += start.offset;
            return object;
        }
    }
    return (struct rooted){0};
}

// Whether all that the function reads of an argument on the stack is for copying it.
static bool only_copies(struct accesses accesses, struct rooted start, int64_t size)
{
    int64_t balance = 0;
    for (const struct access *access = accesses.items; access < accesses.items + accesses.count;
         access++) {
        struct rooted from = access->kind == ACCESS_READ ? access->place : access->source;
        if (rooted_alike(from, start) && (uint64_t)(from.offset - start.offset) < (uint64_t)size)
            balance += access->kind == ACCESS_READ ? 1 : -1;
    }
    return balance <= 0;
}

// LLVM knows only whether a function reads from an object at all, and what it overwrites first.
static void add_function(const struct gap_search *search, struct object_use *use,
                         const struct function *function, struct rooted start)
{
    scoped_object_use own = use_new(search, start.root == ROOT_FRAME);
    object_use_add_function(&own, function, start);
    // A copy may go to a function that ignores it.
    bool is_copied = start.root == ROOT_FRAME &&
                     only_copies(call_graph_accesses(search->values, function), start, own.size);
    bool reads_any = false;
    for (int64_t i = 0; search->is_llvm && i < own.size; i++) {
        own.bytes[i].is_read &= !is_copied;
        reads_any |= own.bytes[i].is_read || own.bytes[i].is_handed;
    }
    for (int64_t i = 0; i < own.size; i++) {
        struct byte_use *byte = &use->bytes[i], added = own.bytes[i];
        byte->is_read |= added.is_read;
        byte->is_handed |= added.is_handed || (reads_any && (added.is_read || !added.written_bits));
        byte->starts_run |= added.starts_run;
        byte->written_bits |= added.written_bits;
    }
}

static bool has_gaps(const struct gap_search *search, const struct object_use *use,
                     const struct object_use *stores)
{
    scoped_free bool *is_missing = xcalloc((size_t)use->size, sizeof(bool));
    struct filling filling =
        object_shape_find_gaps(&search->shape, use->bytes, stores->bytes, is_missing);
    return filling.has_gaps || filling.has_doubt;
}

static void add_maker(struct gap_search *search, const struct object_use *use,
                      const struct object_use *stores)
{
    scoped_free bool *is_missing = xcalloc((size_t)use->size, sizeof(bool));
    search->has_doubt |=
        object_shape_find_gaps(&search->shape, use->bytes, stores->bytes, is_missing).has_doubt;
    for (int64_t i = 0; i < use->size; i++)
        search->omissions[i] += is_missing[i];
    search->makers++;
}

// As for an output parameter. Further callers would hardly change the verdict.
static bool is_never_filled(const struct gap_search *search)
{
    enum { ENOUGH_MAKERS = 3 };
    for (int64_t i = 0; search->makers >= ENOUGH_MAKERS && i < search->shape.size; i++)
        if (search->shape.bytes[i].value_bits && search->omissions[i] < search->makers)
            return false;
    return search->makers >= ENOUGH_MAKERS;
}

// What few of many callers leave out is there in most calls.
static void weigh_omissions(struct gap_search *search)
{
    enum { FEW = 4 }; // one in so many
    for (int64_t i = 0; i < search->shape.size; i++) {
        search->is_missing[i] = FEW * search->omissions[i] > search->makers;
        search->has_doubt |= search->omissions[i] && !search->is_missing[i];
    }
}

static struct object_use copy_of(const struct gap_search *search, const struct object_use *use)
{
    struct object_use copy = use_new(search, false);
    if (use)
        memcpy(copy.bytes, use->bytes, (size_t)use->size * sizeof *use->bytes);
    return copy;
}

// A caller's side of a call.
struct handover {
    const struct function *caller;
    struct accesses accesses;
    const struct access *call;
    struct rooted object;
    bool is_new; // the caller has made the object; else it was given it
};

static bool find_handover(const struct gap_search *search, const struct call_site *site,
                          struct rooted start, struct handover *handover)
{
    const struct function *caller = image_function_at(search->values->image, site->from);
    const struct access *call =
        caller && !branches_is_part(caller) ? call_graph_find_call(search->values, site) : NULL;
    if (!call)
        return false;
    struct accesses accesses = call_graph_accesses(search->values, caller);
    struct rooted object = find_passed(accesses, call, start);
    bool is_argument = object.root == ROOT_FRAME && !object.id && object.offset > 0;
    *handover =
        (struct handover){caller, accesses, call, object,
                          object.root == ROOT_HEAP || (object.root == ROOT_FRAME && !is_argument)};
    // gcc fills all that it passes by value.
    return object.root && (!is_argument || search->is_llvm);
}

// Whether the object can be one that an informed caller has made. Most are not.
static bool may_be_new(const struct gap_search *search, const struct function *function,
                       struct rooted start, unsigned depth, unsigned *sites_seen)
{
    struct call_list sites = depth < MAX_DEPTH
                                 ? call_graph_informed_callers(search->values, function)
                                 : (struct call_list){0};
    struct handover handover;
    for (size_t i = 0; i < sites.count && (*sites_seen)++ < MAX_JUDGED_CALLS; i++)
        if (find_handover(search, &sites.items[i], start, &handover) &&
            (handover.is_new ||
             may_be_new(search, handover.caller, handover.object, depth + 1, sites_seen)))
            return true;
    return false;
}

// `function` gets the object at `start`. `below` and `stored` are what is done to it on the way
// from there to the traced call; they are NULL for the traced function itself.
static void search_callers(struct gap_search *search, const struct function *function,
                           struct rooted start, const struct object_use *below,
                           const struct object_use *stored, unsigned depth)
{
    scoped_object_use use = copy_of(search, below);
    scoped_object_use so_far = copy_of(search, stored);
    add_function(search, &use, function, start);
    if (!has_gaps(search, &use, &so_far))
        return;
    struct call_list sites = call_graph_informed_callers(search->values, function);
    for (size_t i = 0; i < sites.count && search->sites++ < MAX_JUDGED_CALLS; i++) {
        if (is_never_filled(search))
            return;
        struct handover from;
        if (!find_handover(search, &sites.items[i], start, &from) ||
            (!from.is_new &&
             !may_be_new(search, from.caller, from.object, depth + 1, &(unsigned){0})))
            continue;
        scoped_object_use stores = copy_of(search, &so_far);
        stores.is_in_frame = from.object.root == ROOT_FRAME;
        struct passed_object object = {from.accesses, from.call, from.object, &use,
                                       search->shape.has_container};
        int32_t limit = earlier_stores_find(&object, &stores);
        if (from.accesses.join_count && has_gaps(search, &use, &stores))
            earlier_stores_find_aside(&object, limit, &stores);
        if (from.is_new)
            add_maker(search, &use, &stores);
        else
            search_callers(search, from.caller, from.object, &use, &stores, depth + 1);
    }
}

static struct gaps keep_gaps(const struct gap_search *search)
{
    size_t size = (size_t)search->shape.size;
    if (!memchr(search->is_missing, true, size))
        return (struct gaps){.has_doubt = search->has_doubt};
    return (struct gaps){arena_copy(&search->values->arena, search->is_missing, size, sizeof(bool)),
                         size, search->has_doubt};
}

// The gaps that are left when the function has stored its own results.
static struct gaps keep_gaps_at_return(struct gap_search *search, struct rooted start)
{
    scoped_object_use use = use_new(search, false);
    object_use_add_function(&use, search->function, start);
    for (int64_t i = 0; i < use.size; i++)
        use.bytes[i].is_handed = !search->is_missing[i] || use.bytes[i].may_change;
    scoped_object_use unread = use_new(search, false);
    object_shape_find_gaps(&search->shape, unread.bytes, use.bytes, search->is_missing);
    return keep_gaps(search);
}

// Sets the gaps at the entry and, unless that is NULL, at the return. `is_row` says that there are
// an unknown number of elements of `type`.
static void find_gaps(struct gap_search search, struct rooted start, const struct type *type,
                      bool is_row, struct gaps *gaps, struct gaps *at_return)
{
    struct arena *arena = &search.values->arena;
    if (!start.root || !type_size(type) ||
        !may_be_new(&search, search.function, start, 0, &(unsigned){0}))
        return;
    if (is_row)
        object_shape_init_row(&search.shape, arena, type);
    else
        object_shape_init(&search.shape, arena, type);
    scoped_free bool *is_missing = xcalloc((size_t)search.shape.size + 1, sizeof(bool));
    scoped_free uint8_t *omissions = xcalloc((size_t)search.shape.size + 1, sizeof *omissions);
    search.is_missing = is_missing;
    search.omissions = omissions;
    search_callers(&search, search.function, start, NULL, NULL, 0);
    weigh_omissions(&search);
    *gaps = keep_gaps(&search);
    if (at_return)
        *at_return = gaps->size ? keep_gaps_at_return(&search, start) : *gaps;
    object_shape_fini(&search.shape);
}

static void find_target_gaps(struct gap_search search, struct value *pointer)
{
    const struct expr *address = value_bits(&search.values->arena, pointer, 0, sizeof(void *));
    const struct type *target = type_strip(pointer->type)->target;
    find_gaps(search, accesses_root_of(address), target, type_is_text(target),
              &pointer->target_gaps, &pointer->target_gaps_at_return);
}

// The bytes of the pointers within `part` that lead to something unfilled, as a string_view's may.
static uint64_t find_misleading(struct gap_search search, struct value part, uint64_t offset,
                                unsigned depth)
{
    struct arena *arena = &search.values->arena;
    struct known known;
    if (type_is_pointer(part.type)) {
        find_target_gaps(search, &part);
        return part.target_gaps.size ? value_byte_mask(offset, sizeof(void *)) : 0;
    }
    if (type_strip(part.type)->kind != TYPE_STRUCT || part.place.kind == PLACE_NONE ||
        depth == MAX_DEPTH)
        return 0;
    if (known_describe(arena, part.type, &known) &&
        (known.kind == KNOWN_TEXT || known.kind == KNOWN_SEQUENCE)) {
        find_gaps(search, accesses_root_of(value_bind(arena, known.address, &part)), known.element,
                  true, &part.target_gaps, NULL);
        return part.target_gaps.size ? value_byte_mask(offset, type_size(part.type)) : 0;
    }
    uint64_t bytes = 0, end = 0;
    const struct type_body *body = type_body(part.type);
    for (const struct type_member *member = body->members;
         member < body->members + body->member_count; member++) {
        if (member->bit_count || member->is_virtual_base || member->is_artificial ||
            member->offset < end || type_size(member->type) < sizeof(void *))
            continue;
        end = member->offset + type_size(member->type);
        bytes |= find_misleading(search, value_member(arena, &part, member),
                                 offset + member->offset, depth + 1);
    }
    return bytes;
}

static void check_parameter(struct gap_search search, struct value *value)
{
    const struct type *type = type_strip(value->type);
    if (type_is_pointer(type))
        find_target_gaps(search, value);
    else if (value->place.kind == PLACE_PIECES)
        value->gaps = gaps_of_mask(&search.values->arena, find_misleading(search, *value, 0, 0));
    else if (value->place.kind == PLACE_MEMORY)
        find_gaps(search, accesses_root_of(value->place.address), type, false, &value->gaps, NULL);
    else if (value->place.kind == PLACE_STACK && search.is_llvm &&
             (type_is_record(type) || type->kind == TYPE_COMPLEX))
        find_gaps(search, (struct rooted){ROOT_FRAME, .offset = value->place.stack_offset}, type,
                  false, &value->gaps, NULL);
}

void unfilled_find(struct values *values, struct call_placement call)
{
    const struct compilation_unit *unit =
        debug_info_find_unit(values->debug_info, call.function->address);
    for (size_t i = 0; unit && unit->may_drop_stores && i < call.signature->parameter_count; i++)
        check_parameter((struct gap_search){values, call.function, .is_llvm = unit->is_llvm},
                        &call.parameters[i]);
}
