// Finds the function that a call would have reached without the shim.
#pragma once

#include "shim/runtime/process.h"

struct binding {
    uint64_t target; // 0 if nothing defines the symbol
    bool is_traced;  // it is the library's, and no namesake
};

// Where the library was last seen.
extern uint64_t binding_library_bias;

// Looks among the objects that the program started with.
struct binding binding_find_fixed(struct shim_function *function);
// Looks among all. Libraries that were opened apart can each have their own, so the answer depends
// on the address that calls; 0 stands for the library.
struct binding binding_find(struct shim_function *function, uint64_t caller);
// How many objects define it, the program included.
unsigned binding_count(const struct shim_function *function);

// These two go around whatever may unload a library.
void binding_suspend(void);
void binding_resume(void);

uint64_t binding_entry_point(const struct shim_function *function);
// NULL unless `address` is an entry point.
struct shim_function *binding_function_at(uint64_t address);
