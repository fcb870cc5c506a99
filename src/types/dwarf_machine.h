// Runs a DWARF expression for one point of a function's code, whose frame and callers it may need.
#pragma once

#include "types/dwarf_stack.h"

struct location_machine {
    struct debug_info *info;
    struct arena *arena;
    struct code_point point;
    Dwarf_Attribute *attribute;
    bool is_for_whole_function; // one description, which says nothing of prologue and epilogue
    bool is_frame_base;
    bool may_be_wide; // LLVM can name one 8-byte register as the place of a 16-byte integer
    bool is_in_caller;

    struct dwarf_stack stack;
    unsigned branches;
    bool lacks_frame, has_dereferenced, asks_callers;
};

// What the operations leave on top of the stack; NULL if graft can't follow them.
const struct expr *dwarf_machine_run(struct location_machine *machine, const Dwarf_Op *operations,
                                     size_t count);
// What the caller has passed, told by the return address. NULL if no call site says.
const struct expr *dwarf_machine_ask_callers(struct location_machine *machine,
                                             struct call_operand operand);
