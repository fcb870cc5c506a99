// Filler that never runs, where an island can go.
#pragma once

#include "arch/x86_64/code.h"

// The addresses from which a long jump can start, for a short branch to reach it.
struct reach {
    uint64_t first, last;
};

struct reach reach_of_short_branch(uint64_t branch_end);

// Adds each place in reach that has room for a long jump, the best first.
void padding_find(struct code *code, struct reach reach, struct addresses *places);

// Whether code after an instruction that does not continue can only be reached by direct branches.
bool padding_hides_no_entry(struct code *code, const struct instruction *instruction);
