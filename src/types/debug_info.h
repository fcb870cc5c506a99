// What an image's DWARF says. Only the units that a question touches are read. It owns all that it
// returns, and addresses are the file's own. Damaged DWARF gives no answer, never a wrong one.
#pragma once

#include "base/vec.h"
#include "image/address.h"
#include "image/image.h"
#include "types/signature.h"

struct debug_info;

// The image must outlive it, and need not have any DWARF.
NEVER_NULL struct debug_info *debug_info_new(struct image *image);
void debug_info_free(struct debug_info *info);
DEFINE_SCOPED(debug_info)

enum compiler { COMPILER_GCC, COMPILER_CLANG, COMPILER_RUSTC };

enum location_state {
    LOCATION_NONE,      // the compiler gave it none anywhere
    LOCATION_ELSEWHERE, // it has one, but not at this address, or not one that graft can follow
    LOCATION_FRAME,     // it has a slot in a frame that is not set up at this address
    LOCATION_FOUND,
};

struct location {
    enum location_state state;
    struct value value;
    bool is_of_callers;   // it is what their call sites say, and depends on the return address
    bool is_indirect;     // the object is reached through a pointer
    bool is_fixed;        // in memory for its whole scope, even before it is first stored there
    bool is_idle_pointer; // the code does not hold it, so what it leads to may never be stored
    bool is_of_view; // it holds for the very statement asked about, and not just for its address
};

struct described_function {
    struct signature signature;
    const struct location *locations; // of each parameter, at the first instruction
    const char *name;                 // without its scope, or NULL
    const char *symbol;               // the mangled name, or NULL
    enum compiler compiler;
    unsigned compiler_version; // the major one; of rustc, the minor one
    bool is_optimised;         // known for clang and rustc
    bool has_own_convention;
    bool is_order_in_doubt;
};

// The function that starts at `address`. `symbol` is its name, or NULL. Returns NULL unless DWARF
// gives its types, and it is written in C, C++ or Rust.
const struct described_function *debug_info_find_function(struct debug_info *info, uint64_t address,
                                                          const char *symbol);

// What the optimiser of one unit could see and do.
struct compilation_unit {
    bool is_llvm;
    bool may_drop_stores;  // to objects of which a callee reads only a part
    bool sees_whole_image; // at link time
    bool trusts_exports;   // not to be replaced by the loader
};

// The unit that holds `address`, or NULL.
const struct compilation_unit *debug_info_find_unit(struct debug_info *info, uint64_t address);
// Adds the start and the end of each run of that unit's code.
void debug_info_list_unit_code(struct debug_info *info, uint64_t address, struct addresses *bounds);

// Whether the call site of the instruction from `start` to `end` lists a value for the register.
bool debug_info_call_passes(struct debug_info *info, uint64_t start, uint64_t end, unsigned reg);

struct lasting_variables {
    VEC_OF(struct value);
};

// Adds the locals and parameters that are in memory at `address`, and already exist at `earlier`.
void debug_info_list_lasting(struct debug_info *info, uint64_t earlier, uint64_t address,
                             struct lasting_variables *variables);

// For a function written in assembly: how the image's own C code declares `symbol`. NULL if it does
// not.
const struct signature *debug_info_find_prototype(struct debug_info *info, uint64_t address,
                                                  const char *symbol);

// An instruction, and the source through which it is seen. The statements of several functions,
// inlined into each other, may start at one address.
struct viewpoint {
    uint64_t address;
    const void *copy; // the function or inlined copy; NULL sees all that holds the address
    unsigned line;    // whose statement starts there; 0 if the instruction itself is meant
    bool has_view;
    uint64_t view;       // which of the statements at that address, as gcc numbers them
    bool is_jump_target; // so that statement may be passed by on the way there
    bool is_inlined;     // the line is that of an inlined copy
    bool may_end_block;  // it has no code, and what follows at its address may be of another block
};

// Finds a parameter or local that is in scope there, innermost first, else a global (which may be
// qualified: "geo::count"). A variable that the compiler dropped is found, and unavailable. One
// that may be that of another line is guessed. At a function's first instruction prefer
// args/values.h's parameters.
bool debug_info_find_variable(struct debug_info *info, struct viewpoint from, const char *name,
                              struct value *value);
// Adds the names of those parameters and locals, outermost first.
void debug_info_list_variables(struct debug_info *info, struct viewpoint from,
                               struct strings *names);
// Globals alone, preferring those of the unit that holds `address`. Valid at a return too.
bool debug_info_find_global(struct debug_info *info, uint64_t address, const char *name,
                            struct value *value);

// "request", "struct request", "geo::Size", an enum or a typedef; NULL if there is none.
const struct type *debug_info_find_type(struct debug_info *info, uint64_t address,
                                        const char *name);

struct line_site {
    struct viewpoint from; // its line is the one asked for, or the next that has code
};

struct line_sites {
    VEC_OF(struct line_site);
};

// Adds where `line` starts, once for each function and each inlined copy that holds it, and for
// each duplicate that gcc marks, as in an unrolled loop. `file` is a path, or its last components.
// An unknown file, or a line with no code, is an error.
MUST_USE struct error *debug_info_find_line(struct debug_info *info, const char *file,
                                            unsigned line, struct line_sites *sites);

// Whether calls of the function that starts at `address` were also inlined, and so bypass it.
bool debug_info_has_inlined_copies(struct debug_info *info, uint64_t address);
