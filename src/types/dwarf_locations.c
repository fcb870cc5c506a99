// Turns DWARF location descriptions into places.
#include "types/dwarf_machine.h"

#include <string.h>

enum { WORD = 8 };

struct assembly {
    struct piece pieces[MAX_PIECES_BYTES];
    uint32_t count;
    uint64_t present_bytes;
    const struct expr *address; // of the last part that was in memory
};

static void add_piece(struct assembly *assembly, const struct expr *bits, uint64_t offset,
                      uint64_t size)
{
    size = size < WORD ? size : WORD;
    if (offset + size > MAX_PIECES_BYTES || assembly->count == COUNT_OF(assembly->pieces))
        return;
    assembly->pieces[assembly->count++] = (struct piece){bits, (uint8_t)offset, (uint8_t)size};
    assembly->present_bytes |= value_byte_mask(offset, size);
}

static void add_constant(struct arena *arena, struct assembly *assembly, Dwarf_Block block,
                         uint64_t offset, uint64_t size)
{
    size = size < block.length ? size : block.length;
    for (uint64_t at = 0; at < size && at < MAX_PIECES_BYTES; at += WORD) {
        uint64_t word = 0;
        memcpy(&word, block.data + at, size - at < WORD ? size - at : WORD);
        add_piece(assembly, expr_constant(arena, word), offset + at, size - at);
    }
}

// Adds the `size` bytes at `offset` of the object, which `operations` describe.
static void add_part(struct location_machine *machine, const Dwarf_Op *operations, size_t count,
                     uint64_t offset, uint64_t size, struct assembly *assembly)
{
    enum { REGISTER_BYTES = 16 };
    struct arena *arena = machine->arena;
    uint64_t reg;
    Dwarf_Block block;
    if (count && operations[count - 1].atom == DW_OP_GNU_uninit)
        return;
    if (count == 1 && operation_names_register(operations, &reg)) {
        for (uint32_t at = 0;
             at < size && at < REGISTER_BYTES && (size <= WORD || machine->may_be_wide); at += WORD)
            add_piece(assembly,
                      expr_new(arena, (struct expr){.op = EXPR_REGISTER, .value = reg, .size = at}),
                      offset + at, size - at);
    } else if (count == 1 && operations[0].atom == DW_OP_implicit_value) {
        if (dwarf_getlocation_implicit_value(machine->attribute, operations, &block) == 0)
            add_constant(arena, assembly, block, offset, size);
    } else if (count) {
        bool has_mark = operations[count - 1].atom == DW_OP_stack_value;
        // LLVM may leave that out after it has narrowed an integer.
        bool is_value = has_mark || (operations[count - 1].atom == DW_OP_convert && size < WORD);
        machine->stack = (struct dwarf_stack){.is_narrow = is_value && size < WORD};
        machine->branches = 0;
        machine->has_dereferenced = operations[count - 1].atom == DW_OP_deref;
        const struct expr *top = dwarf_machine_run(machine, operations, count - has_mark);
        if (!top)
            return;
        if (is_value) {
            add_piece(assembly, top, offset, size);
            return;
        }
        assembly->address = top;
        for (uint32_t at = 0, load = WORD; at < size && at < MAX_PIECES_BYTES; at += load) {
            while (load > size - at)
                load /= 2;
            add_piece(assembly, expr_load(arena, dwarf_stack_plus(arena, top, at), load),
                      offset + at, load);
        }
    }
}

static struct value assembled(struct arena *arena, const struct assembly *assembly,
                              const struct type *type)
{
    struct value value = {.type = type};
    uint64_t size = type_size(type);
    if (!assembly->count || size > MAX_PIECES_BYTES)
        return value;
    value.place = (struct place){
        .kind = PLACE_PIECES,
        .pieces = arena_copy(arena, assembly->pieces, assembly->count, sizeof(struct piece)),
        .piece_count = assembly->count};
    value.missing_bytes = value_byte_mask(0, size) & ~assembly->present_bytes;
    return value;
}

// An optimiser may do away with a pointer, and still say what it would point to.
static struct value implicit_pointer(struct location_machine *machine, const Dwarf_Op *operation,
                                     const struct type *type)
{
    enum { MAX_POINTERS = 4 };
    struct value pointer = {.type = type};
    struct debug_info *info = machine->info;
    Dwarf_Die variable;
    if (!type_is_pointer(type) || info->pointer_depth == MAX_POINTERS ||
        dwarf_getlocation_die(machine->attribute, operation, &variable) != 0)
        return pointer;
    Dwarf_Die origin = die_origin(&variable);
    const struct type *whole = types_of(info, &variable, die_language(&origin, LANGUAGE_CXX));
    const struct type *target = type_strip(type)->target;
    uint64_t offset = operation->number2, size = type_size(whole);
    if (offset >= size || type_size(target) > size - offset)
        return pointer;
    info->pointer_depth++;
    struct location object = locations_read(info, &variable, whole, machine->point);
    info->pointer_depth--;
    struct value part = value_part(machine->arena, &object.value, offset, target);
    if (part.place.kind != PLACE_NONE)
        pointer.pointee = arena_copy(machine->arena, &part, 1, sizeof part);
    pointer.is_guessed = pointer.pointee && object.is_fixed;
    return pointer;
}

static struct value evaluate(struct location_machine *machine, const Dwarf_Op *operations,
                             size_t count, const struct type *type)
{
    if (count == 1 && (operations->atom == DW_OP_implicit_pointer ||
                       operations->atom == DW_OP_GNU_implicit_pointer))
        return implicit_pointer(machine, operations, type);
    struct assembly assembly = {0};
    size_t start = 0;
    uint64_t bit = 0;
    for (size_t i = 0; i < count; i++) {
        const Dwarf_Op *end = &operations[i];
        if (end->atom != DW_OP_piece && end->atom != DW_OP_bit_piece)
            continue;
        uint64_t bits = end->atom == DW_OP_piece ? 8 * end->number : end->number;
        if (bit % 8 == 0 && bits % 8 == 0 && (end->atom == DW_OP_piece || !end->number2))
            add_part(machine, operations + start, i - start, bit / 8, bits / 8, &assembly);
        bit += bits;
        start = i + 1;
    }
    if (start == 0) {
        add_part(machine, operations, count, 0, type_size(type), &assembly);
        if (assembly.address)
            return value_at_address(type, assembly.address);
    }
    return assembled(machine->arena, &assembly, type);
}

static struct value constant_value(struct arena *arena, Dwarf_Attribute *attribute,
                                   const struct type *type)
{
    struct assembly assembly = {0};
    Dwarf_Block block;
    uint64_t number;
    if (dwarf_formblock(attribute, &block) == 0) {
        add_constant(arena, &assembly, block, 0, type_size(type));
    } else if (dwarf_formudata(attribute, &number) == 0) {
        bool is_negative = dwarf_whatform(attribute) == DW_FORM_sdata && (int64_t)number < 0;
        uint64_t words[] = {number, is_negative ? UINT64_MAX : 0};
        add_constant(arena, &assembly, (Dwarf_Block){sizeof words, (unsigned char *)words}, 0,
                     type_size(type));
    }
    return assembled(arena, &assembly, type);
}

static bool is_idle_pointer(const struct type *type, const Dwarf_Op *operations, size_t count)
{
    return type_is_pointer(type) && !type_is_text(type_strip(type)->target) && count == 2 &&
           operations[1].atom == DW_OP_stack_value &&
           (operations[0].atom == DW_OP_fbreg || operations[0].atom == DW_OP_entry_value ||
            operations[0].atom == DW_OP_GNU_entry_value);
}

struct location locations_read(struct debug_info *info, Dwarf_Die *variable,
                               const struct type *type, struct code_point point)
{
    struct location location = {.state = LOCATION_NONE, .value.type = type};
    Dwarf_Attribute attribute;
    struct location_machine machine = {info, &info->arena, point, &attribute, .branches = 0};
    machine.may_be_wide =
        type_strip(type)->kind == TYPE_FLOAT || type_strip(type)->kind == TYPE_VECTOR;
    Dwarf_Op *operations;
    size_t count;
    if (die_location(variable, DW_AT_location, &attribute)) {
        unsigned form = dwarf_whatform(&attribute);
        machine.is_for_whole_function = form == DW_FORM_exprloc || form == DW_FORM_block1;
        if (views_find_location(variable, &attribute, point, &operations, &count)) {
            location.value = evaluate(&machine, operations, count, type);
            location.is_idle_pointer = is_idle_pointer(type, operations, count);
        }
    } else if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute)) {
        location.value = constant_value(&info->arena, &attribute, type);
    } else {
        return location;
    }
    location.state = location.value.place.kind != PLACE_NONE ? LOCATION_FOUND
                     : machine.lacks_frame                   ? LOCATION_FRAME
                                                             : LOCATION_ELSEWHERE;
    location.is_fixed = machine.is_for_whole_function && location.value.place.address;
    location.is_of_view = views_are_known(variable, point);
    location.is_of_callers = machine.asks_callers;
    location.is_indirect = machine.has_dereferenced;
    return location;
}

struct location locations_ask_callers(struct debug_info *info, Dwarf_Die *parameter,
                                      const struct type *type, struct code_point point)
{
    struct location_machine machine = {info, &info->arena, point, .branches = 0};
    const struct expr *bits =
        type_size(type) <= WORD ? dwarf_machine_ask_callers(
                                      &machine, (struct call_operand){.parameter = parameter->addr})
                                : NULL;
    return (struct location){bits ? LOCATION_FOUND : LOCATION_NONE,
                             value_from_bits(&info->arena, type, bits), .is_of_callers = true};
}
