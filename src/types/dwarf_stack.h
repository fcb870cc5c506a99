// The stack of a DWARF expression, and the operations that need nothing else. It holds expressions
// in place of numbers, so a probe only evaluates the result.
#pragma once

#include "types/dwarf.h"

enum { DWARF_STACK_ITEMS = 16 };

// Zeroed but for its arena, it is empty.
struct dwarf_stack {
    struct arena *arena;
    const struct expr *items[DWARF_STACK_ITEMS];
    size_t depth;
    // Of the last operation that named a type. Both operands of an operation have the same.
    enum { STACK_GENERIC, STACK_SIGNED, STACK_UNSIGNED, STACK_FLOAT } type;
    bool is_narrow; // the object has less than a word
    bool has_failed;
};

// Pushing NULL, and taking from an empty stack, make it fail.
void dwarf_stack_push(struct dwarf_stack *stack, const struct expr *item);
NEVER_NULL const struct expr *dwarf_stack_pop(struct dwarf_stack *stack);

// These return what is to be pushed, or NULL if graft can't follow the operation.
const struct expr *dwarf_stack_step(struct dwarf_stack *stack, const Dwarf_Op *operation);
// `bits` as a value of `type`, which is NULL for the generic one.
const struct expr *dwarf_stack_typed(struct dwarf_stack *stack, const struct expr *bits,
                                     const struct type *type);

// `a` plus a constant, folded into one that it has. NULL for NULL.
const struct expr *dwarf_stack_plus(struct arena *arena, const struct expr *a, uint64_t offset);
