// What the parts of the DWARF reader share. A DIE is known by its address in libdw's memory, which
// is unique across split, supplementary and type units.
#pragma once

#include "base/map.h"
#include "types/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum language { LANGUAGE_OTHER, LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_RUST, LANGUAGE_GO };

struct dies {
    VEC_OF(Dwarf_Die);
};

struct code_range {
    uint64_t start, end;
    uint64_t reach; // the highest end of this range and those before it
    size_t order;
    void *owner;
};

struct code_ranges {
    VEC_OF(struct code_range);
};

struct dwarf_unit {
    struct image *image;
    Dwarf_CU *cu;
    Dwarf_Die root;               // of the split half, if there is one
    struct code_ranges functions; // each owner is a Dwarf_Die
    enum { UNIT_UNREAD, UNIT_TOP_READ, UNIT_ALL_READ } progress;
    bool has_inlined_list, has_call_list;
    const struct compilation_unit *description;
    bool has_codeless;
    struct defined *codeless; // of dwarf_folds.c
};

struct debug_info {
    struct image *image;
    struct arena arena;

    bool has_units;
    bool has_sought_merging, is_merged; // by LLVM's link-time optimiser
    bool has_all_definitions;           // in `definitions`
    vec(struct dwarf_unit *) units;
    struct code_ranges unit_ranges;

    struct map scopes; // DIE -> struct scope
    struct map types;  // DIE -> struct type
    unsigned type_depth;

    // Qualified name -> DIE, for the units up to `last_indexed`.
    struct map named_types, named_variables, named_functions, imported;
    Dwarf_CU *last_indexed;
    bool is_all_indexed;

    struct map inlined; // the DIEs of the functions that have inlined copies
    vec(const struct inlined_function *) inlined_functions;
    bool has_inlined_functions;

    struct map calls;        // the DIE of a function -> the first struct dwarf_call of it
    struct map tail_callers; // the DIEs of the functions that make tail calls
    unsigned pointer_depth;  // of implicit pointers that are being followed

    // Of dwarf_folds.c: functions by name and the units that those are from; callees by return
    // address and the functions that those are from.
    struct map definitions, defining_units, callees, read_callers;

    struct map rust_units; // a unit's root -> what its variables say of optimisation

    Dwarf_CFI *frames;
    struct go_index *go_index;
};

// Attributes are looked for along DW_AT_abstract_origin and DW_AT_specification too.
bool die_has_flag(Dwarf_Die *die, unsigned attribute);
bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number);
const char *die_text(Dwarf_Die *die, unsigned attribute);
// What a linker writes for the address of code that it has discarded.
static inline bool address_is_tombstone(uint64_t address)
{
    return address <= 1 || address >= UINT64_MAX - 1;
}

// NULL if DWARF does not say.
const char *die_declaring_file(Dwarf_Die *function);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
// An attribute of the DIE itself that holds a location; NULL if it has none.
Dwarf_Attribute *die_location(Dwarf_Die *die, unsigned attribute, Dwarf_Attribute *found);
// The end of the chain of abstract origins; `die` itself if it has none.
Dwarf_Die die_origin(Dwarf_Die *die);
// The language of the DIE's unit; `otherwise` if that, being shared by several, names none.
enum language die_language(Dwarf_Die *die, enum language otherwise);
bool die_is_record(Dwarf_Die *die);
// Whether the options that a DW_AT_producer lists, as gcc's does, ask for optimisation.
bool producer_optimises(const char *producer);
bool operation_names_register(const Dwarf_Op *operation, uint64_t *reg);

#define die_each_child(child, parent)                                                              \
    for (Dwarf_Die child##_die, *child = dwarf_child(parent, &child##_die) ? NULL : &child##_die;  \
         child; child = dwarf_siblingof(child, child) ? NULL : child)

// Every unit that has code.
void units_load(struct debug_info *info);
Dwarf_Die *unit_root(struct dwarf_unit *unit);
struct dwarf_unit *units_find(struct debug_info *info, uint64_t address);
// The function that holds `address`. Of several that were folded into one, it prefers `symbol`.
Dwarf_Die *units_find_function(struct debug_info *info, uint64_t address, const char *symbol);
// The ranges of all the unit's functions, however they are nested.
const struct code_ranges *units_list_functions(struct debug_info *info, struct dwarf_unit *unit);
// The unwind rules at `address`, for the caller to free; NULL if there are none.
Dwarf_Frame *units_find_frame(struct debug_info *info, uint64_t address);
// How a block or an inlined copy lies to an address; the later ones are closer.
enum contact { CONTACT_NONE, CONTACT_ENDS, CONTACT_EMPTY, CONTACT_HOLDS };
enum contact scope_contact(Dwarf_Die *scope, uint64_t address);
uint64_t function_entry(Dwarf_Die *function);

// "geo::Shape"; NULL if the DIE has no name.
const char *names_qualified(struct debug_info *info, Dwarf_Die *die);
bool names_parent(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *parent);
// These find definitions, reading no more units than they must.
Dwarf_Die *names_find_type(struct debug_info *info, const char *name);
Dwarf_Die *names_find_variable(struct debug_info *info, const char *name);
// A prototype of an external C function.
Dwarf_Die *names_find_prototype(struct debug_info *info, const char *symbol);
// Looks in one unit alone.
Dwarf_Die *names_find_in_unit(struct debug_info *info, Dwarf_Die *root, const char *name,
                              bool is_type);
void names_fini(struct debug_info *info);

// Never NULL: what can't be understood is TYPE_UNKNOWN.
const struct type *types_read(struct debug_info *info, Dwarf_Die *die, enum language language);
// The type that `die` has; void if it names none.
const struct type *types_of(struct debug_info *info, Dwarf_Die *die, enum language language);
const struct type_body *records_read(struct debug_info *info, const struct type *type,
                                     Dwarf_Die *die, enum language language);
const struct type_body *rust_records_read(struct debug_info *info, const struct type *type,
                                          Dwarf_Die *die);
bool rust_units_is_optimised(struct debug_info *info, Dwarf_Die *function);

struct code_point {
    Dwarf_Die *function; // NULL for a global
    uint64_t address;
    bool has_view;
    uint64_t view; // which of the statements at that address, as gcc numbers them
};

// A function or an inlined copy, with its parameters as they are at `entry`. NULL as for
// debug_info_find_function().
const struct described_function *functions_describe(struct debug_info *info, Dwarf_Die *function,
                                                    struct code_point entry);

struct dwarf_call {
    Dwarf_Die site, *caller;
    Dwarf_Addr return_address;
    const struct dwarf_call *next; // of the same function
};

// The calls of `function` from its own unit. NULL if their return addresses do not tell what it
// got.
const struct dwarf_call *callers_list(struct debug_info *info, Dwarf_Die *function);
// A register, or else the DIE of a parameter that a clone has lost.
struct call_operand {
    uint64_t reg;
    const void *parameter;
};

// The expression, in the caller's frame, of what the call passes as an operand, or would pass.
bool callers_find_value(const struct dwarf_call *call, struct call_operand operand,
                        Dwarf_Attribute *value);
// For a probe at `address` of the callee: the caller's `value` if this is the call that is being
// made, else `otherwise`, which is NULL for unavailable.
const struct expr *callers_choose(struct debug_info *info, uint64_t address,
                                  const struct dwarf_call *call, const struct expr *value,
                                  const struct expr *otherwise);

// Whether the next can tell the point from the other statements at its address.
bool views_are_known(Dwarf_Die *variable, struct code_point point);
// Whether the description at the point still holds for the instruction at its address.
bool views_agree(Dwarf_Die *variable, struct code_point point);
// The description in the variable's `location` that holds at the point.
bool views_find_location(Dwarf_Die *variable, Dwarf_Attribute *location, struct code_point point,
                         Dwarf_Op **operations, size_t *count);

struct location locations_read(struct debug_info *info, Dwarf_Die *variable,
                               const struct type *type, struct code_point point);
// What the call sites of a clone would have passed for a parameter of its origin.
struct location locations_ask_callers(struct debug_info *info, Dwarf_Die *parameter,
                                      const struct type *type, struct code_point point);
