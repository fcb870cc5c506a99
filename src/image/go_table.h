// The Go runtime needs the name and bounds of each function, so they survive stripping, in the
// table that it calls pclntab. This reads the layouts of Go 1.16 and later.
#pragma once

#include "image/image.h"

// A zeroed one has no functions.
struct go_table {
    const struct image *image;
    uint64_t count;
    uint64_t names, units, files, values, rows;
    uint64_t end;      // of the section or segment that holds all these
    uint64_t code;     // what the starts of functions count from
    uint8_t row_width; // of each of the two numbers in a row
    bool has_start_lines;
};

// Empty if the image has no table that this code knows.
struct go_table go_table_open(const struct image *image);

struct go_function {
    const char *name;
    uint64_t address, size; // the size includes padding
};

// Returns false past the last function, and for a damaged one.
bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *function);

// Looks from `*index` on, and leaves that after the match. A function and the wrapper that adapts
// it to Go's other calling convention have the same name.
bool go_table_find(const struct go_table *table, const char *name, uint64_t *index,
                   struct go_function *function);

// Whether Go preempts a goroutine that a signal finds at an instruction.
enum go_point {
    GO_POINT_UNSAFE, // no: in a write barrier, in assembly code or in C
    GO_POINT_UNSURE, // in inlined code, it depends on the package that the code is from
    GO_POINT_SAFE,   // yes, if it does anywhere in the function's own code
};

enum go_point go_table_point(const struct go_table *table, uint64_t address);

// What the runtime knows of a function's arguments.
struct go_arguments {
    uint32_t size; // on the stack, with the results and the room to spill registers
    bool is_assembly;
    bool has_outline;
    uint32_t outline; // from the symbol go:func.* to what a traceback prints them by
};

// False unless one of Go's functions holds `address`.
bool go_table_arguments(const struct go_table *table, uint64_t address,
                        struct go_arguments *arguments);

// The source file of an instruction, or NULL.
const char *go_table_line(const struct go_table *table, uint64_t address, int *line);

// Where the details of a function have its flags.
uint16_t go_table_flags_at(const struct go_table *table);
