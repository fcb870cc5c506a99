// Rewrites an instruction so that it does the same at another address. No register, flag or byte of
// memory differs afterwards: a moved call even pushes the return address that it always had, so
// that unwinders know the frame. A shadow stack would notice that; see shadow_stack.h.
#pragma once

#include "arch/x86_64/instruction.h"

enum { RELOCATED_MAX_SIZE = 40 };

struct relocated {
    uint64_t address; // where the bytes will run
    uint8_t bytes[RELOCATED_MAX_SIZE];
    uint8_t size; // depends on no address
    bool is_out_of_reach;
    // The runs of a moved call's bytes in which the stack has one more word.
    struct {
        uint8_t from, to;
    } pushes[2];
    uint8_t push_count;
};

// `target` takes the place of the instruction's own, and `return_addr` is what a call pushes.
struct relocated relocate_instruction(const struct instruction *instruction, uint64_t address,
                                      uint64_t target, uint64_t return_addr);

// For an instruction of Go code that may fault, and neither branches nor uses RSP. It runs with
// `own_addr` on top of the stack: when Go's handler does not know a faulting address it takes that
// one instead, so the panic and its traceback are those of the original.
struct relocated relocate_with_alias(const struct instruction *instruction, uint64_t address,
                                     uint64_t target, uint64_t own_addr);

// A jump of NEAR_JUMP_SIZE or SHORT_JUMP_SIZE bytes.
struct relocated relocate_jump(uint64_t address, uint64_t target, size_t size);

// The distance alone, of `size` bytes, that ends a branch and lies at `address`.
struct relocated relocate_distance(uint64_t address, uint64_t target, size_t size);
