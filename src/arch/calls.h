// What machine code tells of who calls whom. Addresses are the file's own.
#pragma once

#include "base/map.h"
#include "image/address.h"
#include "image/image.h"

struct direct_call {
    uint64_t return_address, target;
};

struct direct_calls {
    VEC_OF(struct direct_call);
};

// The calls of any of the sorted `targets`, in order. It decodes nothing, so a few may lie inside
// other instructions, where none returns.
void calls_find(struct image *image, const struct addresses *targets, struct direct_calls *calls);

// The symbols that the linker bound those calls to, if it has kept its relocations. Maps a return
// address to a name, which the image owns.
void calls_find_relocated(struct image *image, const struct direct_calls *calls, struct map *names);

// Takes a function of this file, behind any stub of the PLT, or 0 for one of another object.
typedef bool callee_test(const void *context, uint64_t address);

// Whether a function calls or jumps to one that passes `test`, and has no way out before it does.
bool calls_always_reach(struct image *image, const struct function *function, callee_test *test,
                        const void *context);

// Where a function leads that is nothing but a direct jump; else 0.
uint64_t calls_find_jump(const struct image *image, const struct function *function);
