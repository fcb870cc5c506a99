// rustc does not record whether it has optimised a unit. If it has not, every variable is in
// memory.
#include "types/dwarf.h"

enum { MAX_VARIABLES = 64, MAX_NESTING = 32 };

struct variable_census {
    unsigned in_memory;
    bool has_other;
};

static void count_variable(Dwarf_Die *variable, struct variable_census *census)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &attribute) ||
        dwarf_getlocations(&attribute, 0, &base, &start, &end, &operations, &count) <= 0 || !count)
        return;
    for (size_t i = 0; i < count; i++) {
        uint8_t atom = operations[i].atom;
        census->has_other |= (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) || atom == DW_OP_regx ||
                             atom == DW_OP_stack_value || atom == DW_OP_implicit_value;
    }
    census->in_memory += operations[0].atom == DW_OP_fbreg;
}

static void count_variables(Dwarf_Die *scope, unsigned nesting, struct variable_census *census)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(child);
        if (census->has_other || census->in_memory >= MAX_VARIABLES)
            return;
        if (tag == DW_TAG_formal_parameter || tag == DW_TAG_variable)
            count_variable(child, census);
        else if (nesting < MAX_NESTING && !die_is_record(child))
            count_variables(child, nesting + 1, census);
    }
}

bool rust_units_is_optimised(struct debug_info *info, Dwarf_Die *function)
{
    Dwarf_Die root;
    if (!dwarf_diecu(function, &root, NULL, NULL))
        return true;
    struct variable_census *census = map_get(&info->rust_units, (uintptr_t)root.addr);
    if (!census) {
        census = arena_new(&info->arena, struct variable_census);
        count_variables(&root, 0, census);
        map_put(&info->rust_units, (uintptr_t)root.addr, census);
    }
    struct variable_census own = {0};
    count_variables(function, 0, &own);
    return census->has_other || own.has_other || !census->in_memory;
}
