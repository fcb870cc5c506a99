#include "args/ignored.h"

enum { WORD = 8 };

// Whether a tail call leaves these bytes of the arguments on the stack to code that may read them.
static bool is_handed_on(struct values *values, const struct function *function, int64_t offset,
                         uint64_t size)
{
    struct accesses accesses = call_graph_accesses(values, function);
    bool is_left = false;
    for (size_t i = 0; i < accesses.count; i++) {
        const struct access *access = &accesses.items[i];
        if (access->place.root != ROOT_FRAME || access->place.id)
            continue;
        if (access->kind == ACCESS_WRITE && (uint64_t)(access->place.offset - offset) < size)
            return false;
        is_left |=
            access->kind == ACCESS_CALL && !access->place.offset &&
            (!access->callee || call_graph_reads_stack(values, access->callee, offset, size));
    }
    return is_left;
}

// The bytes of the words on the stack that are neither located, read nor handed on.
static uint64_t find_ignored_slots(struct values *values, const struct function *function,
                                   const struct value *value, const struct location *location)
{
    const struct type *type = type_strip(value->type);
    struct arena *arena = &values->arena;
    // An object of more than a word is copied there whole: see args/unfilled.h.
    if (value->place.kind == PLACE_STACK && type_size(type) > WORD &&
        (type_is_record(type) || type->kind == TYPE_ARRAY))
        return 0;
    // Of scalars, only a wide integer may count as two arguments.
    uint64_t size = type_size(type), ignored = 0;
    uint64_t step = type->kind == TYPE_INTEGER || value->place.kind != PLACE_STACK ? WORD : size;
    for (uint64_t at = 0; at < size && at < MAX_PIECES_BYTES; at += step) {
        struct value word = value_part(arena, value, at, type_builtin("long"));
        struct rooted slot =
            accesses_root_of(value->place.kind == PLACE_MEMORY ? value->place.address
                                                               : value_bits(arena, &word, 0, WORD));
        struct value located = value_part(arena, &location->value, at, type_builtin("char"));
        if (slot.root == ROOT_STACK_WORD &&
            (location->state != LOCATION_FOUND || !value_registers(&located)) &&
            !call_graph_reads_stack(values, function, slot.id, step) &&
            (location->state == LOCATION_NONE || !is_handed_on(values, function, slot.id, step)))
            ignored |= value_byte_mask(at, step);
    }
    return ignored & value_byte_mask(0, size);
}

// What callers seem to set may be for an empty `asm`, so it counts only where the function may
// have a use for it: to hand it on, or as half of a number.
static uint64_t find_possibly_used(const struct value *value, const struct location *location,
                                   uint64_t unread, uint64_t passed_on)
{
    enum type_kind kind = type_strip(value->type)->kind;
    if (kind == TYPE_INTEGER && unread != value_registers(value))
        return unread;
    bool is_one_word =
        !type_is_record(value->type) && kind != TYPE_COMPLEX && type_size(value->type) <= WORD;
    // One that is used has a location, though graft cannot follow all those of a bool.
    return is_one_word && (location->state == LOCATION_NONE || kind != TYPE_BOOL)
               ? 0
               : unread & passed_on;
}

void ignored_drop(struct values *values, const struct function *function, struct value *value,
                  const struct location *location)
{
    uint64_t all = value_registers(value), arguments = all & convention_argument_registers();
    uint64_t located = location->state == LOCATION_FOUND ? value_registers(&location->value) : 0;
    uint64_t registers = arguments & ~located;
    struct register_use use = {0};
    if (registers)
        use = convention_find_use(values->image, function, function->address, registers);
    registers &= ~use.read;
    uint64_t bytes = all != arguments ? find_ignored_slots(values, function, value, location) : 0;
    if ((!registers && !bytes) || !call_graph_informed_callers(values, function).count)
        return;
    // A narrow integer is extended even if it is not passed, and that gives 0.
    registers &= ~call_graph_find_set_up(
        values, function, find_possibly_used(value, location, registers, use.passed_on),
        type_size(value->type) >= sizeof(int));
    placement_drop_registers(value, registers);
    if (bytes && value->place.kind == PLACE_PIECES)
        value->missing_bytes |= bytes;
    else if (bytes)
        *value = (struct value){.type = value->type};
}
