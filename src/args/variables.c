#include "args/variables.h"

#include "arch/branches.h"
#include "args/object_shape.h"

#include <string.h>

// Once its address is in memory, any code may store to an object.
static bool gives_away(const struct access *access, struct rooted start, int64_t size)
{
    return access->kind == ACCESS_WRITE && rooted_alike(access->value, start) &&
           (uint64_t)(access->value.offset - start.offset) < (uint64_t)size;
}

static bool points_to_const(const struct type *type)
{
    return type_is_pointer(type) && type_is_const(type_strip(type)->target);
}

static bool is_passed_as_const(struct values *values, const struct access *access)
{
    const struct call_values *call = access->kind == ACCESS_PASS && access->callee
                                         ? values_of_function(values, NULL, access->callee, NULL)
                                         : NULL;
    for (size_t i = 0; call && i < call->parameter_count; i++) {
        const struct value *parameter = &call->parameters[i];
        const struct expr *bits = points_to_const(parameter->type)
                                      ? value_bits(&values->arena, parameter, 0, sizeof(void *))
                                      : NULL;
        if (bits && rooted_alike(accesses_root_of(bits), access->value))
            return true;
    }
    return false;
}

// Adds what the instructions before `address` do to the object. False if they may do anything.
static bool add_earlier_stores(struct object_use *stores, const struct function *function,
                               uint64_t address, struct rooted start)
{
    struct accesses accesses = call_graph_accesses(stores->values, function);
    for (const struct access *access = accesses.items; access < accesses.items + accesses.count;
         access++) {
        if (access->address >= address)
            continue;
        if (gives_away(access, start, stores->size))
            return false;
        if (rooted_alike(access->place, start) && !is_passed_as_const(stores->values, access))
            object_use_add_access(stores, access, start);
    }
    for (struct byte_use *byte = stores->bytes; byte < stores->bytes + stores->size; byte++)
        *byte = (struct byte_use){.is_handed = byte->written_bits || byte->may_change,
                                  .starts_run = byte->starts_run};
    return accesses.count;
}

static struct gaps find_in_frame(struct values *values, const struct function *function,
                                 uint64_t address, const struct expr *place,
                                 const struct type *type)
{
    struct rooted start = accesses_frame_slot(values->image, address, place);
    // What lies above the return address is the caller's.
    if (!start.root || start.offset >= 0 || !type_size(type))
        return (struct gaps){0};
    struct object_shape shape;
    object_shape_init(&shape, &values->arena, type);
    scoped_object_use stores = object_use_new(values, shape.size, true);
    bool *is_missing = arena_alloc(&values->arena, (size_t)shape.size, sizeof *is_missing);
    bool has_gaps = add_earlier_stores(&stores, function, address, start) &&
                    object_shape_find_gaps(&shape, stores.bytes, stores.bytes, is_missing).has_gaps;
    object_shape_fini(&shape);
    return has_gaps ? (struct gaps){is_missing, .size = (uint64_t)shape.size} : (struct gaps){0};
}

// What the function may itself store is there for only some of its lines.
static void take_gaps_of_parameter(struct values *values, const struct function *function,
                                   struct value *pointer)
{
    const struct call_values *call = values_of_function(values, NULL, function, NULL);
    for (size_t i = 0; call && i < call->parameter_count; i++) {
        const struct value *passed = &call->parameters[i];
        if (passed->type != pointer->type || strcmp(passed->name, pointer->name) != 0)
            continue;
        pointer->target_gaps =
            points_to_const(pointer->type) ? passed->target_gaps : passed->target_gaps_at_return;
    }
}

bool variables_find(struct values *values, struct viewpoint from, const char *name,
                    struct value *value)
{
    if (!debug_info_find_variable(values->debug_info, from, name, value))
        return false;
    const struct function *function =
        from.line ? image_function_at(values->image, from.address) : NULL;
    if (!function || branches_is_part(function) || image_facts(values->image)->is_go)
        return true;
    bool is_pointer = type_is_pointer(value->type);
    if (is_pointer && !from.is_inlined)
        take_gaps_of_parameter(values, function, value);
    if (!value->is_guessed)
        return true;
    if (is_pointer && !value->target_gaps.size)
        value->target_gaps = find_in_frame(values, function, from.address,
                                           value_bits(&values->arena, value, 0, sizeof(void *)),
                                           type_strip(value->type)->target);
    value->gaps = find_in_frame(values, function, from.address, value->place.address, value->type);
    if (value->pointee) {
        struct value *object = arena_copy(&values->arena, value->pointee, 1, sizeof *object);
        object->gaps =
            find_in_frame(values, function, from.address, object->place.address, object->type);
        value->pointee = object;
    }
    return true;
}
