#include "types/dwarf_machine.h"

#include <string.h>

enum { MAX_CALLERS = 8, MAX_BRANCHES = 4 };

// The canonical frame address, where it is a register plus an offset.
struct frame_rule {
    bool is_known;
    uint64_t reg, offset;
};

static struct frame_rule frame_rule_at(struct debug_info *info, uint64_t address)
{
    scoped_free Dwarf_Frame *frame = units_find_frame(info, address);
    Dwarf_Op *operations;
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &operations, &count) != 0 || count != 1 ||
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
    return dwarf_stack_plus(machine->arena, expr_register(machine->arena, (unsigned)here.reg),
                            here.offset + offset - in_body.offset);
}

static const struct expr *frame_slot(struct location_machine *machine, uint64_t offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (machine->is_frame_base || !machine->point.function ||
        !die_location(machine->point.function, DW_AT_frame_base, &attribute) ||
        dwarf_getlocation_addr(&attribute, machine->point.address, &operations, &count, 1) != 1 ||
        !count)
        return NULL;
    uint64_t reg;
    bool is_register = operation_names_register(operations, &reg);
    // What lies above the frame address was put there by the caller.
    bool is_callers = operations[0].atom == DW_OP_call_frame_cfa && (int64_t)offset >= 0;
    if (!is_callers && (machine->is_for_whole_function || is_at_entry(machine)) &&
        !is_frame_ready(machine, is_register)) {
        machine->lacks_frame = true;
        return is_register ? callers_slot(machine, reg, offset) : NULL;
    }
    if (is_register)
        return dwarf_stack_plus(machine->arena, expr_register(machine->arena, (unsigned)reg),
                                offset);
    struct location_machine inner = {machine->info, machine->arena, machine->point, &attribute,
                                     .is_frame_base = true};
    return dwarf_stack_plus(machine->arena, dwarf_machine_run(&inner, operations, count), offset);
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
    return dwarf_stack_plus(machine->arena, expr_register(machine->arena, (unsigned)reg), offset);
}

static const struct expr *passed_by(const struct location_machine *machine,
                                    const struct dwarf_call *call, struct call_operand operand)
{
    Dwarf_Attribute value;
    Dwarf_Op *operations;
    size_t count;
    if (!callers_find_value(call, operand, &value) ||
        dwarf_getlocation(&value, &operations, &count) != 0)
        return NULL;
    struct code_point point = {.function = call->caller, .address = call->return_address - 1};
    struct location_machine inner = {machine->info, machine->arena, point, &value,
                                     .is_in_caller = true};
    return dwarf_machine_run(&inner, operations, count);
}

const struct expr *dwarf_machine_ask_callers(struct location_machine *machine,
                                             struct call_operand operand)
{
    const struct expr *value = NULL;
    const struct dwarf_call *call = callers_list(machine->info, machine->point.function);
    for (unsigned known = 0; call && known < MAX_CALLERS; call = call->next) {
        const struct expr *own = passed_by(machine, call, operand);
        if (own)
            value = callers_choose(machine->info, machine->point.address, call, own, value);
        known += own != NULL;
    }
    machine->asks_callers = true;
    return value;
}

static const struct expr *lost_parameter(struct location_machine *machine,
                                         const Dwarf_Op *operation)
{
    Dwarf_Die parameter;
    if (!machine->point.function || machine->is_in_caller ||
        dwarf_getlocation_die(machine->attribute, operation, &parameter) != 0)
        return NULL;
    return dwarf_machine_ask_callers(
        machine, (struct call_operand){.parameter = die_origin(&parameter).addr});
}

static bool is_typed_register(const Dwarf_Op *operation)
{
    return operation->atom == DW_OP_regval_type || operation->atom == DW_OP_GNU_regval_type;
}

// `bits` as the type that the operation names.
static const struct expr *typed(struct location_machine *machine, const Dwarf_Op *operation,
                                const struct expr *bits)
{
    Dwarf_Die die;
    if (dwarf_getlocation_die(machine->attribute, operation, &die) != 0)
        return NULL;
    return dwarf_stack_typed(&machine->stack, bits, types_read(machine->info, &die, LANGUAGE_C));
}

static const struct expr *entry_value(struct location_machine *machine, const Dwarf_Op *operation)
{
    Dwarf_Attribute block;
    Dwarf_Op *inner;
    size_t count;
    uint64_t reg;
    if (!machine->point.function || machine->is_in_caller ||
        dwarf_getlocation_attr(machine->attribute, operation, &block) != 0 ||
        dwarf_getlocation(&block, &inner, &count) != 0 || count != 1)
        return NULL;
    if (is_typed_register(inner))
        reg = inner->number;
    else if (!operation_names_register(inner, &reg))
        return NULL;
    const struct expr *value =
        is_at_entry(machine) ? expr_register(machine->arena, (unsigned)reg)
                             : dwarf_machine_ask_callers(machine, (struct call_operand){reg, NULL});
    return is_typed_register(inner) ? typed(machine, inner, value) : value;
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
    const struct expr *a = dwarf_stack_pop(&machine->stack);
    a = operation->number ? typed(machine, operation, a)
                          : dwarf_stack_typed(&machine->stack, a, NULL);
    return machine->stack.type == STACK_FLOAT ? NULL : a;
}

static const struct expr *typed_constant(struct location_machine *machine,
                                         const Dwarf_Op *operation)
{
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    uint64_t bits = 0;
    if (dwarf_getlocation_attr(machine->attribute, operation, &attribute) != 0 ||
        dwarf_formblock(&attribute, &block) != 0 || block.length > sizeof bits)
        return NULL;
    memcpy(&bits, block.data, block.length);
    return typed(machine, operation, expr_constant(machine->arena, bits));
}

// What the operation leaves on top of the stack, or NULL if graft can't follow it.
static const struct expr *step(struct location_machine *machine, const Dwarf_Op *operation)
{
    struct arena *arena = machine->arena;
    uint64_t number = operation->number;
    switch (operation->atom) {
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
        return rule.is_known
                   ? dwarf_stack_plus(arena, expr_register(arena, (unsigned)rule.reg), rule.offset)
                   : NULL;
    }
    case DW_OP_GNU_parameter_ref:
        return lost_parameter(machine, operation);
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        return entry_value(machine, operation);
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        return typed(machine, operation, register_plus(machine, number, 0));
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        return typed(machine, operation, dwarf_stack_step(&machine->stack, operation));
    case DW_OP_const_type:
    case DW_OP_GNU_const_type:
        return typed_constant(machine, operation);
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        return convert(machine, operation);
    default:
        return dwarf_stack_step(&machine->stack, operation);
    }
}

// How many operations lie between the first, which is a jump forward, and its target.
static size_t count_skipped(const Dwarf_Op *operations, size_t count)
{
    enum { JUMP_BYTES = 3 };
    uint64_t target = operations->offset + JUMP_BYTES + (uint16_t)operations->number;
    size_t skipped = 0;
    while (skipped + 1 < count && operations[skipped + 1].offset < target)
        skipped++;
    return skipped;
}

// Both ways of a branch are run to the end.
const struct expr *dwarf_machine_run(struct location_machine *machine, const Dwarf_Op *operations,
                                     size_t count)
{
    struct dwarf_stack *stack = &machine->stack;
    stack->arena = machine->arena;
    for (size_t i = 0; i < count && !stack->has_failed; i++) {
        const Dwarf_Op *operation = &operations[i];
        if (operation->atom != DW_OP_bra && operation->atom != DW_OP_skip) {
            dwarf_stack_push(stack, step(machine, operation));
            continue;
        }
        if ((int16_t)operation->number < 0 || machine->branches++ >= MAX_BRANCHES)
            return NULL;
        size_t target = i + 1 + count_skipped(operation, count - i);
        if (operation->atom == DW_OP_skip)
            return dwarf_machine_run(machine, operations + target, count - target);
        const struct expr *condition = dwarf_stack_pop(stack);
        struct dwarf_stack before = *stack;
        const struct expr *taken = dwarf_machine_run(machine, operations + target, count - target);
        *stack = before;
        const struct expr *passed = dwarf_machine_run(machine, operation + 1, count - i - 1);
        dwarf_stack_push(
            stack, taken && passed ? expr_select(machine->arena, condition, taken, passed) : NULL);
        break;
    }
    const struct expr *top = dwarf_stack_pop(stack);
    return stack->has_failed ? NULL : top;
}
