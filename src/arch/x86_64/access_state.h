// What accesses.c knows of the registers and the frame on one path, and how instructions other than
// branches change it.
#pragma once

#include "arch/accesses.h"
#include "arch/x86_64/dwarf_registers.h"
#include "arch/x86_64/instruction.h"
#include "base/vec.h"

enum { TRACKED_REGISTERS = DWARF_ST0, TRACKED_SPILLS = 48 };

struct content {
    struct rooted rooted;
    struct rooted source; // where it was loaded from
    uint64_t kept_bits;   // that still are as they were there
    uint16_t zero_bytes;
    bool is_constant; // it is `rooted.offset`
};

struct spill {
    struct rooted slot, value;
    bool is_recent; // no call has come since
};

struct access_state {
    uint64_t address;
    int32_t last;      // the newest access on this path
    uint64_t unused;   // the registers that were set, and not read since
    uint64_t just_set; // since the last branch, and as an instruction's only result, but not to an
                       // address
    struct content registers[TRACKED_REGISTERS];
    struct spill spills[TRACKED_SPILLS];
    unsigned spill_count;
};

struct access_log {
    VEC_OF(struct access);
    struct image *image;
    uint32_t last_root_id;
};

// What the register is as an address.
struct rooted access_state_pointer(const struct access_state *state, unsigned number);
// Leaves out one whose place is unknown.
void access_state_log(struct access_state *state, struct access_log *log, struct access access);
void access_state_step(struct access_state *state, struct access_log *log,
                       const struct instruction *instruction);
