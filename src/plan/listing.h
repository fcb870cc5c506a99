// What a plan would find in an object, as rows to show in place of probes. The caller frees the
// vectors; their text belongs to the plan.
#pragma once

#include "plan/plan.h"
#include "plan/returns.h"

struct listed_function {
    const char *name;
    const char *symbol; // or NULL
    struct strings aliases;
    struct strings folded_with; // the first few of the other functions that have its code
    size_t folded_count;
    const char *thunk; // the symbol of the thunk that this copy of a method is, or NULL
    uint64_t address, size;
    const char *signature, *signature_source; // NULL if the types are not known
    bool is_guessed, is_implementation;
    enum return_way returns;
    const char *obstacle; // why that is not by its exits
    const char *refusal;  // why it can't be traced together with the others, or NULL
};

struct listed_functions {
    VEC_OF(struct listed_function);
};

// The functions that the request's -f options match, by address.
void listing_functions(struct plan *plan, struct image *image, bool is_main,
                       struct listed_functions *rows);

struct listed_site {
    const char *provider, *name;
    const char *operands;  // as in the note
    const char *signature; // "(int32_t arg0, uint64_t arg1)"
    const char *place;     // "main+0x12"
    uint64_t address, semaphore;
    const char *refusal;
};

struct listed_sites {
    VEC_OF(struct listed_site);
};

// The sites that its --sdt options match.
void listing_sdt(struct plan *plan, struct image *image, bool is_main, struct listed_sites *rows);

struct listed_variable {
    const char *place; // one for each function or inlined copy that holds the line
    uint64_t address;
    const char *name, *type, *declaration; // NULL where the place has no variables
    bool is_available;
};

struct listed_variables {
    VEC_OF(struct listed_variable);
};

// The parameters and locals at each place that its --probe options match.
void listing_variables(struct plan *plan, struct image *image, bool is_main,
                       struct listed_variables *rows);

// Keeps the patterns that have matched, and name no object, away from the objects that follow.
// Returns whether any pattern is left for them.
bool listing_narrow(struct plan *plan);
