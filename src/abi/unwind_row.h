// Unwind rules for generated code. A signal may interrupt a probe at any instruction, and its
// handler may unwind: for a profiler's backtrace, or to cancel the thread. The unwinder asks the C
// library which object an address is in, and the agent answers for graft's code
// (agent/unwinding.h).
#pragma once

#include <stdint.h>

// It holds from `offset` up to the next one.
struct landmark {
    uint32_t offset;  // from the area's code
    uint32_t rules;   // the offset of a struct landmark_rules, from the area's code
    uint64_t address; // if not 0, this code stands in for the instruction at that file address
};
_Static_assert(sizeof(struct landmark) == 16, "shared layout");

enum { LANDMARK_MAX_RULE_BYTES = 46 };

struct landmark_rules {
    uint8_t is_exact; // the caller's address is one to resume at, and not one to return to
    uint8_t size;
    uint8_t instructions[LANDMARK_MAX_RULE_BYTES]; // DWARF's, for a data alignment of 1
};
_Static_assert(sizeof(struct landmark_rules) == 48, "shared layout");

// The generated code of one object. Its landmarks follow, in order.
struct code_area {
    uint64_t previous; // the area made before it, or 0
    uint64_t code, code_size;
    uint64_t bias;
    // The addresses, in order, of the jumps to this code that lie in padding, which has no rules.
    uint64_t islands, island_count;
    // The same for the functions whose returns are seen.
    uint64_t entries, entry_count;
    uint64_t landmark_count;
    struct landmark landmarks[];
};
_Static_assert(sizeof(struct code_area) == 72, "shared layout");

// Where the agent writes the tables that it hands out.
enum { LANDMARK_TABLES = 2048, LANDMARK_TABLE_BYTES = 128 };
