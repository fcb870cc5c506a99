// Before a Go function asks for more stack, it stores each register that holds part of an argument
// in that argument's slot. So its code lists them all, also those of parameters that DWARF lacks.
// A function that needs little stack has no such code, and one that uses none of them stores none.
#pragma once

#include "arch/go_convention.h"
#include "image/image.h"

enum { GO_MAX_SPILLS = 32 };

struct go_spill {
    uint64_t offset;    // as for go_convention_stack()
    uint64_t registers; // the one, as in struct go_evidence
    bool is_float;
};

struct go_spills {
    unsigned count;                       // 0 says nothing
    struct go_spill items[GO_MAX_SPILLS]; // by rising offset
};

// `address` is where the function starts.
struct go_spills go_spills_read(struct image *image, uint64_t address);

// The registers whose slots start below `offset`.
struct go_registers go_spills_below(const struct go_spills *spills, uint64_t offset);
