// Turns DWARF location descriptions into places. The stack machine runs now, on expressions in
// place of numbers, so a probe only evaluates the result.
#include "types/dwarf.h"

#include <string.h>

enum { WORD = 8, MAX_STACK = 16, MAX_DEPTH = MAX_EXPR_DEPTH / 2 };

struct location_machine {
    struct debug_info *info;
    struct arena *arena;
    struct code_point point;
    Dwarf_Attribute *attribute;
    bool is_for_whole_function; // one description, which says nothing of prologue and epilogue
    bool is_frame_base;
    bool may_be_wide; // LLVM can name one 8-byte register as the place of a 16-byte integer

    const struct expr *stack[MAX_STACK];
    size_t depth;
    bool has_failed, lacks_frame, has_dereferenced;
};

static void push(struct location_machine *machine, const struct expr *expr)
{
    if (!expr || machine->depth == MAX_STACK || expr_depth(expr) > MAX_DEPTH)
        machine->has_failed = true;
    else
        machine->stack[machine->depth++] = expr;
}

static const struct expr *peek(struct location_machine *machine, uint64_t index)
{
    machine->has_failed |= index >= machine->depth;
    return index < machine->depth ? machine->stack[machine->depth - 1 - index]
                                  : expr_constant(machine->arena, 0);
}

static const struct expr *pop(struct location_machine *machine)
{
    const struct expr *top = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return top;
}

static const struct expr *plus(struct arena *arena, const struct expr *a, uint64_t offset)
{
    if (a && a->op == EXPR_ADD && a->b->op == EXPR_CONSTANT)
        return expr_offset(arena, a->a, (int64_t)(a->b->value + offset));
    return a ? expr_offset(arena, a, (int64_t)offset) : NULL;
}

// The canonical frame address, where it is a register plus an offset.
struct frame_rule {
    bool is_known;
    uint64_t reg, offset;
};

static struct frame_rule frame_rule_at(struct debug_info *info, uint64_t address)
{
    if (!info->frames)
        info->frames = dwarf_getcfi_elf(image_elf(info->image));
    scoped_free Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations;
    size_t count;
    if ((dwarf_cfi_addrframe(info->frames, address, &frame) != 0 &&
         dwarf_cfi_addrframe(dwarf_getcfi(image_dwarf(info->image)), address, &frame) != 0) ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || count != 1 ||
        operations[0].atom != DW_OP_bregx)
        return (struct frame_rule){0};
    return (struct frame_rule){true, operations[0].number, operations[0].number2};
}

static bool is_same_rule(struct frame_rule a, struct frame_rule b)
{
    return a.is_known == b.is_known && a.reg == b.reg && a.offset == b.offset;
}

static bool is_at_entry(const struct location_machine *machine)
{
    return machine->point.function &&
           machine->point.address == function_entry(machine->point.function);
}

static uint64_t prologue_end(Dwarf_Die *function)
{
    scoped_free Dwarf_Addr *addresses = NULL;
    return dwarf_entry_breakpoints(function, &addresses) > 0 ? addresses[0] : 0;
}

// Whether the function has filled its frame, and not begun to leave it.
static bool is_frame_ready(const struct location_machine *machine, bool must_be_in_place)
{
    Dwarf_Die *function = machine->point.function;
    if (!function || is_at_entry(machine))
        return false;
    uint64_t address = machine->point.address, entry = function_entry(function);
    uint64_t body = prologue_end(function);
    if (address >= entry && address < body)
        return false;
    if (!must_be_in_place)
        return true;
    struct frame_rule here = frame_rule_at(machine->info, address);
    struct frame_rule in_body = frame_rule_at(machine->info, body);
    return is_same_rule(here, in_body) ||
           is_same_rule(in_body, frame_rule_at(machine->info, entry));
}

static void run(struct location_machine *machine, const Dwarf_Op *operations, size_t count);

static bool names_register(const Dwarf_Op *operation, uint64_t *reg)
{
    *reg =
        operation->atom == DW_OP_regx ? operation->number : operation->atom - (uint64_t)DW_OP_reg0;
    return operation->atom == DW_OP_regx || *reg < 32;
}

// clang names what the caller left on the stack by a register that only the prologue sets up. The
// unwind rule of the function's body says how far that register is from the frame address.
static const struct expr *callers_slot(struct location_machine *machine, uint64_t reg,
                                       uint64_t offset)
{
    if ((int64_t)offset <= 0 || !is_at_entry(machine))
        return NULL;
    struct frame_rule here = frame_rule_at(machine->info, machine->point.address);
    struct frame_rule in_body = frame_rule_at(machine->info, prologue_end(machine->point.function));
    if (!here.is_known || !in_body.is_known || is_same_rule(here, in_body) || in_body.reg != reg ||
        offset < in_body.offset)
        return NULL;
    return plus(machine->arena, expr_register(machine->arena, (unsigned)here.reg),
                here.offset + offset - in_body.offset);
}

static const struct expr *frame_slot(struct location_machine *machine, uint64_t offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (machine->is_frame_base || !machine->point.function ||
        !dwarf_attr(machine->point.function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation_addr(&attribute, machine->point.address, &operations, &count, 1) != 1 ||
        !count)
        return NULL;
    uint64_t reg;
    bool is_register = names_register(operations, &reg);
    // What lies above the frame address was put there by the caller.
    bool is_callers = operations[0].atom == DW_OP_call_frame_cfa && (int64_t)offset >= 0;
    if (!is_callers && (machine->is_for_whole_function || is_at_entry(machine)) &&
        !is_frame_ready(machine, is_register)) {
        machine->lacks_frame = true;
        return is_register ? callers_slot(machine, reg, offset) : NULL;
    }
    if (is_register)
        return plus(machine->arena, expr_register(machine->arena, (unsigned)reg), offset);
    struct location_machine inner = {machine->info, machine->arena, machine->point, &attribute,
                                     .is_frame_base = true};
    run(&inner, operations, count);
    const struct expr *base = pop(&inner);
    return inner.has_failed ? NULL : plus(machine->arena, base, offset);
}

static const struct expr *register_plus(struct location_machine *machine, uint64_t reg,
                                        uint64_t offset)
{
    if (machine->is_for_whole_function && machine->point.function) {
        uint64_t entry = function_entry(machine->point.function);
        bool is_stack_pointer = reg == frame_rule_at(machine->info, entry).reg;
        if ((is_stack_pointer || !is_at_entry(machine)) && !is_frame_ready(machine, true)) {
            machine->lacks_frame = true;
            return NULL;
        }
    }
    return plus(machine->arena, expr_register(machine->arena, (unsigned)reg), offset);
}

static const struct expr *entry_value(struct location_machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute block;
    Dwarf_Op *inner;
    size_t count;
    uint64_t reg;
    if (!is_at_entry(machine) ||
        dwarf_getlocation_attr(machine->attribute, operation, &block) != 0 ||
        dwarf_getlocation(&block, &inner, &count) != 0 || count != 1 ||
        !names_register(inner, &reg))
        return NULL;
    return expr_register(machine->arena, (unsigned)reg);
}

static const struct expr *file_address(struct location_machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute indexed;
    Dwarf_Addr address = operation->number;
    if (operation->atom != DW_OP_addr &&
        (dwarf_getlocation_attr(machine->attribute, operation, &indexed) != 0 ||
         dwarf_formaddr(&indexed, &address) != 0))
        return NULL;
    // Linkers leave what they discarded at 0.
    return address ? expr_new(machine->arena, (struct expr){.op = EXPR_ADDRESS, .value = address})
                   : NULL;
}

// Conversions between integers come in pairs: from one type, to another.
static const struct expr *convert(struct location_machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Die die;
    const struct expr *a = pop(machine);
    if (!operation->number)
        return a;
    if (dwarf_getlocation_die(machine->attribute, operation, &die) != 0)
        return NULL;
    const struct type *type = types_read(machine->info, &die, LANGUAGE_C);
    return type->kind == TYPE_INTEGER && type->size <= WORD && !strstr(type->name, "_1")
               ? expr_extend(machine->arena, a, 8 * (unsigned)type->size, type->is_signed)
               : NULL;
}

static const struct {
    unsigned atom;
    enum expr_op op;
    bool is_swapped, is_negated;
} binary_operations[] = {
    {DW_OP_plus, .op = EXPR_ADD},
    {DW_OP_minus, .op = EXPR_SUBTRACT},
    {DW_OP_mul, .op = EXPR_MULTIPLY},
    {DW_OP_div, .op = EXPR_DIVIDE},
    {DW_OP_and, .op = EXPR_AND},
    {DW_OP_or, .op = EXPR_OR},
    {DW_OP_xor, .op = EXPR_XOR},
    {DW_OP_shl, .op = EXPR_SHIFT_LEFT},
    {DW_OP_shr, .op = EXPR_SHIFT_RIGHT},
    {DW_OP_shra, .op = EXPR_SHIFT_RIGHT_SIGNED},
    {DW_OP_eq, .op = EXPR_EQUAL},
    {DW_OP_ne, EXPR_EQUAL, .is_negated = true},
    {DW_OP_lt, .op = EXPR_LESS_SIGNED},
    {DW_OP_ge, EXPR_LESS_SIGNED, .is_negated = true},
    {DW_OP_gt, EXPR_LESS_SIGNED, .is_swapped = true},
    {DW_OP_le, EXPR_LESS_SIGNED, true, true},
};

static const struct expr *binary(struct location_machine *machine, uint8_t atom)
{
    for (size_t i = 0; i < COUNT_OF(binary_operations); i++) {
        if (binary_operations[i].atom != atom)
            continue;
        const struct expr *b = pop(machine), *a = pop(machine);
        bool is_swapped = binary_operations[i].is_swapped;
        const struct expr *result = expr_binary(machine->arena, binary_operations[i].op,
                                                is_swapped ? b : a, is_swapped ? a : b);
        return binary_operations[i].is_negated ? expr_unary(machine->arena, EXPR_NOT, result)
                                               : result;
    }
    return NULL;
}

// What the operation leaves on top of the stack, or NULL if graft can't follow it.
static const struct expr *step(struct location_machine *machine, const Dwarf_Op *operation)
{
    struct arena *arena = machine->arena;
    uint64_t number = operation->number;
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return expr_constant(arena, operation->atom - (uint64_t)DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return expr_constant(arena, number);
    case DW_OP_addr:
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return file_address(machine, operation);
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_plus(machine, operation->atom - (uint64_t)DW_OP_breg0, number);
    case DW_OP_bregx:
        return register_plus(machine, number, operation->number2);
    case DW_OP_fbreg:
        return frame_slot(machine, number);
    case DW_OP_call_frame_cfa: {
        struct frame_rule rule = frame_rule_at(machine->info, machine->point.address);
        return rule.is_known ? plus(arena, expr_register(arena, (unsigned)rule.reg), rule.offset)
                             : NULL;
    }
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return entry_value(machine, operation);
    case DW_OP_deref:
        return expr_load(arena, pop(machine), WORD);
    case DW_OP_deref_size:
        return number == 1 || number == 2 || number == 4 || number == WORD
                   ? expr_load(arena, pop(machine), (uint32_t)number)
                   : NULL;
    case DW_OP_plus_uconst:
        return plus(arena, pop(machine), number);
    case DW_OP_neg:
        return expr_binary(arena, EXPR_SUBTRACT, expr_constant(arena, 0), pop(machine));
    case DW_OP_not:
        return expr_binary(arena, EXPR_XOR, pop(machine), expr_constant(arena, UINT64_MAX));
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        return convert(machine, operation);
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        return peek(machine,
                    operation->atom == DW_OP_pick ? number : operation->atom == DW_OP_over);
    case DW_OP_drop:
        pop(machine);
        return pop(machine);
    case DW_OP_swap: {
        const struct expr *top = pop(machine), *below = pop(machine);
        push(machine, top);
        return below;
    }
    default:
        return binary(machine, operation->atom);
    }
}

static void run(struct location_machine *machine, const Dwarf_Op *operations, size_t count)
{
    for (size_t i = 0; i < count && !machine->has_failed; i++)
        push(machine, step(machine, &operations[i]));
}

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
    if (count == 1 && names_register(operations, &reg)) {
        for (uint32_t at = 0;
             at < size && at < REGISTER_BYTES && (size <= WORD || machine->may_be_wide); at += WORD)
            add_piece(assembly,
                      expr_new(arena, (struct expr){.op = EXPR_REGISTER, .value = reg, .size = at}),
                      offset + at, size - at);
    } else if (count == 1 && operations[0].atom == DW_OP_implicit_value) {
        if (dwarf_getlocation_implicit_value(machine->attribute, operations, &block) == 0)
            add_constant(arena, assembly, block, offset, size);
    } else if (count) {
        bool is_value = operations[count - 1].atom == DW_OP_stack_value;
        machine->depth = 0;
        machine->has_failed = false;
        machine->has_dereferenced = operations[count - 1].atom == DW_OP_deref;
        run(machine, operations, count - is_value);
        const struct expr *top = pop(machine);
        if (machine->has_failed)
            return;
        if (is_value) {
            add_piece(assembly, top, offset, size);
            return;
        }
        assembly->address = top;
        for (uint32_t at = 0, load = WORD; at < size && at < MAX_PIECES_BYTES; at += load) {
            while (load > size - at)
                load /= 2;
            add_piece(assembly, expr_load(arena, plus(arena, top, at), load), offset + at, load);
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

static struct value evaluate(struct location_machine *machine, const Dwarf_Op *operations,
                             size_t count, const struct type *type)
{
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

struct location locations_read(struct debug_info *info, Dwarf_Die *variable,
                               const struct type *type, struct code_point point)
{
    struct location location = {.state = LOCATION_NONE, .value.type = type};
    Dwarf_Attribute attribute;
    struct location_machine machine = {info, &info->arena, point, &attribute, .depth = 0};
    machine.may_be_wide =
        type_strip(type)->kind == TYPE_FLOAT || type_strip(type)->kind == TYPE_VECTOR;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_attr(variable, DW_AT_location, &attribute)) {
        unsigned form = dwarf_whatform(&attribute);
        machine.is_for_whole_function = form == DW_FORM_exprloc || form == DW_FORM_block1;
        if (views_find_location(variable, &attribute, point, &operations, &count))
            location.value = evaluate(&machine, operations, count, type);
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
    location.is_indirect = machine.has_dereferenced;
    return location;
}
