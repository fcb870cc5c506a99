// What a function's callers have passed. A register's value at the entry is gone once the function
// reuses that register, but a call site may say how to compute it from what the caller has kept.
#include "types/dwarf.h"

enum { MAX_NESTING = 256, WORD = 8 };

static bool is_call_site(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_call_site || dwarf_tag(die) == DW_TAG_GNU_call_site;
}

static void add_call(struct debug_info *info, Dwarf_Die *function, Dwarf_Die *site)
{
    Dwarf_Attribute attribute;
    Dwarf_Die callee;
    struct dwarf_call call = {.site = *site, .caller = function};
    bool is_standard = dwarf_tag(site) == DW_TAG_call_site;
    if (dwarf_hasattr(site, is_standard ? DW_AT_call_tail_call : DW_AT_GNU_tail_call)) {
        map_put(&info->tail_callers, (uintptr_t)function->addr, info);
        return;
    }
    if (dwarf_formaddr(
            dwarf_attr(site, is_standard ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute),
            &call.return_address) != 0 ||
        !die_reference(site, is_standard ? DW_AT_call_origin : DW_AT_abstract_origin, &callee))
        return;
    call.next = map_get(&info->calls, (uintptr_t)callee.addr);
    map_put(&info->calls, (uintptr_t)callee.addr, arena_copy(&info->arena, &call, 1, sizeof call));
}

static void add_calls(struct debug_info *info, Dwarf_Die *function, Dwarf_Die *scope,
                      unsigned nesting)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(child);
        if (is_call_site(child))
            add_call(info, function, child);
        else if (nesting < MAX_NESTING &&
                 (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine))
            add_calls(info, function, child, nesting + 1);
    }
}

const struct dwarf_call *callers_list(struct debug_info *info, Dwarf_Die *function)
{
    struct dwarf_unit *unit = units_find(info, function_entry(function));
    if (unit && !unit->has_call_list) {
        unit->has_call_list = true;
        vec_each (range, units_list_functions(info, unit))
            if (range->start == function_entry(range->owner))
                add_calls(info, range->owner, range->owner, 0);
    }
    // Tail calls can lead back to the function, with other values and the same return address.
    bool lists_all = dwarf_hasattr(function, DW_AT_call_all_calls) ||
                     dwarf_hasattr(function, DW_AT_call_all_tail_calls) ||
                     dwarf_hasattr(function, DW_AT_GNU_all_call_sites) ||
                     dwarf_hasattr(function, DW_AT_GNU_all_tail_call_sites);
    return lists_all && !map_get(&info->tail_callers, (uintptr_t)function->addr)
               ? map_get(&info->calls, (uintptr_t)function->addr)
               : NULL;
}

static bool is_operand(Dwarf_Die *die, struct call_operand operand)
{
    Dwarf_Attribute location;
    Dwarf_Die parameter;
    Dwarf_Op *operations;
    size_t count;
    uint64_t named;
    if (operand.parameter)
        return (die_reference(die, DW_AT_call_parameter, &parameter) ||
                die_reference(die, DW_AT_abstract_origin, &parameter)) &&
               die_origin(&parameter).addr == operand.parameter;
    return dwarf_getlocation(dwarf_attr(die, DW_AT_location, &location), &operations, &count) ==
               0 &&
           count == 1 && operation_names_register(operations, &named) && named == operand.reg;
}

bool callers_find_value(const struct dwarf_call *call, struct call_operand operand,
                        Dwarf_Attribute *value)
{
    Dwarf_Die site = call->site;
    die_each_child (parameter, &site)
        if (is_operand(parameter, operand))
            return dwarf_attr(parameter, DW_AT_call_value, value) ||
                   dwarf_attr(parameter, DW_AT_GNU_call_site_value, value);
    return false;
}

static const struct expr *frame_address(struct arena *arena, Dwarf_Frame *frame)
{
    Dwarf_Op *operations;
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &operations, &count) != 0 || count != 1 ||
        operations->atom != DW_OP_bregx)
        return NULL;
    return expr_offset(arena, expr_register(arena, (unsigned)operations->number),
                       (int64_t)operations->number2);
}

// A call site names only registers that the call preserves, so one without a rule is unchanged.
static const struct expr *callers_register(struct arena *arena, Dwarf_Frame *frame, uint64_t reg)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    const struct expr *address = frame_address(arena, frame);
    if (!address || dwarf_frame_register(frame, (int)reg, room, &operations, &count) != 0)
        return NULL;
    if (!count)
        return expr_register(arena, (unsigned)reg);
    bool is_value = operations[count - 1].atom == DW_OP_stack_value;
    count -= is_value;
    if (operations[0].atom != DW_OP_call_frame_cfa || count > 2 ||
        (count == 2 && operations[1].atom != DW_OP_plus_uconst))
        return NULL;
    address = expr_offset(arena, address, count == 2 ? (int64_t)operations[1].number : 0);
    return is_value ? address : expr_load(arena, address, WORD);
}

static const struct expr *unwound(struct arena *arena, Dwarf_Frame *frame, const struct expr *expr)
{
    if (expr->op == EXPR_REGISTER)
        return callers_register(arena, frame, expr->value);
    struct expr copy = *expr;
    const struct expr **operands[] = {&copy.a, &copy.b, &copy.c};
    for (size_t i = 0; i < COUNT_OF(operands) && *operands[i]; i++)
        if (!(*operands[i] = unwound(arena, frame, *operands[i])))
            return NULL;
    return expr_new(arena, copy);
}

const struct expr *callers_choose(struct debug_info *info, uint64_t address,
                                  const struct dwarf_call *call, const struct expr *value,
                                  const struct expr *otherwise)
{
    struct arena *arena = &info->arena;
    scoped_free Dwarf_Frame *frame = units_find_frame(info, address);
    int column = frame ? dwarf_frame_info(frame, NULL, NULL, NULL) : -1;
    const struct expr *returns_to =
        column >= 0 ? callers_register(arena, frame, (uint64_t)column) : NULL;
    if (!returns_to || returns_to->op != EXPR_LOAD || !(value = unwound(arena, frame, value)))
        return otherwise;
    const struct expr *is_caller = expr_binary(
        arena, EXPR_EQUAL, returns_to,
        expr_new(arena, (struct expr){.op = EXPR_ADDRESS, .value = call->return_address}));
    return otherwise ? expr_select(arena, is_caller, value, otherwise)
                     : expr_only_if(arena, is_caller, value);
}

static bool is_site_at(Dwarf_Die *site, unsigned name, uint64_t address)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr own;
    return dwarf_formaddr(dwarf_attr(site, name, &attribute), &own) == 0 && own == address;
}

static bool find_site(Dwarf_Die *scope, uint64_t start, uint64_t end, unsigned nesting,
                      Dwarf_Die *site)
{
    die_each_child (child, scope) {
        *site = *child;
        if (is_call_site(child)
                ? is_site_at(child, DW_AT_call_return_pc, end) ||
                      is_site_at(child, DW_AT_low_pc, end) ||
                      is_site_at(child, DW_AT_call_pc, start)
                : nesting < MAX_NESTING && scope_contact(child, start) == CONTACT_HOLDS &&
                      find_site(child, start, end, nesting + 1, site))
            return true;
    }
    return false;
}

bool debug_info_call_passes(struct debug_info *info, uint64_t start, uint64_t end, unsigned reg)
{
    Dwarf_Die *function = units_find_function(info, start, NULL);
    struct dwarf_call call = {0};
    Dwarf_Attribute value;
    return function && find_site(function, start, end, 0, &call.site) &&
           callers_find_value(&call, (struct call_operand){reg, NULL}, &value);
}
