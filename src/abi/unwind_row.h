// Unwind rules for generated code. A signal may interrupt a probe at any instruction, and its
// handler may unwind: for a profiler's backtrace, or to cancel the thread. The unwinder asks the C
// library which object an address is in, and the agent answers for graft's code
// (agent/unwinding.h).
#pragma once

#include <stdint.h>

// A row gives the unwind rules for the code from `offset` up to that of the next row.
struct unwind_row {
    uint32_t offset;  // from the area's code
    uint32_t rules;   // the offset of a struct unwind_row_rules, from the area's code
    uint64_t address; // if not 0, this code stands in for the instruction at that file address
};
_Static_assert(sizeof(struct unwind_row) == 16, "shared layout");

enum { UNWIND_ROW_MAX_RULE_BYTES = 46 };

struct unwind_row_rules {
    uint8_t is_exact; // the caller's address is one to resume at, and not one to return to
    uint8_t size;
    uint8_t instructions[UNWIND_ROW_MAX_RULE_BYTES]; // DWARF's, for a data alignment of 1
};
_Static_assert(sizeof(struct unwind_row_rules) == 48, "shared layout");

// The generated code of one object. Its unwind rows follow, in order.
struct code_area {
    uint64_t previous; // the area made before it, or 0
    uint64_t code, code_size;
    uint64_t bias;
    // The addresses, in order, of the jumps to this code that lie in padding, which has no rules.
    uint64_t islands, island_count;
    // The same for the functions whose returns are seen.
    uint64_t entries, entry_count;
    uint64_t unwind_row_count;
    struct unwind_row unwind_rows[];
};
_Static_assert(sizeof(struct code_area) == 72, "shared layout");

// Where the agent writes the tables that it hands out.
enum { UNWIND_ROW_TABLES = 2048, UNWIND_ROW_TABLE_BYTES = 128 };
