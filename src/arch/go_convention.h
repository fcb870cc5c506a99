// Go's calling convention. A value goes into registers, one for each number or pointer in it, if
// enough are left and it has no array of several elements. Otherwise all of it goes on the stack.
// The results start over with the same registers, and follow the arguments on the stack.
//
// Assembly code has a convention of its own, ABI0, which is the same with no registers.
#pragma once

#include "types/value.h"

struct go_registers {
    unsigned integers, floats;
};

// A zeroed one stands before the first argument.
struct go_allocator {
    struct go_registers used;
    uint64_t stack; // in bytes, from the first argument there
    bool is_abi0;
};

// Takes that many registers, if they are left.
bool go_convention_take(struct go_allocator *allocator, struct go_registers wanted);

// Gives the next value its place: at the function's first instruction, or at its return. Says
// whether that is in registers.
bool go_convention_place(struct arena *arena, struct go_allocator *allocator, struct value *value);

// Goes on from the arguments to the results.
void go_convention_turn(struct go_allocator *allocator);

// The value at `offset` from the first argument on the stack.
struct place go_convention_stack(struct arena *arena, uint64_t offset);

// What a location from DWARF says of a value at the first instruction.
struct go_evidence {
    uint64_t registers;        // those of the arguments that hold some of it, by DWARF's numbers
    uint64_t at_start;         // the one among them that holds its first byte
    struct go_registers first; // how many come before the first of these
    bool is_in_memory; // on the stack, or in a slot there that the function will spill it to
    uint64_t offset;   // of that, as for go_convention_stack()
};

struct go_evidence go_convention_judge(const struct value *located);
