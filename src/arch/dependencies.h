// Which patches of a set are sound only together, for whoever applies or undoes a part of it.
#pragma once

#include "arch/patch.h"

// The patches at `user` may be in place only while those at `needed` are. Both are file addresses.
struct dependency {
    uint64_t user, needed;
};

struct dependencies {
    VEC_OF(struct dependency);
};

// `writes` are all of the set's, as emitted for `bias`.
void dependencies_list(const struct image *image, const struct patch_set *set, uint64_t bias,
                       const struct patch_write *writes, struct dependencies *dependencies);

// Whether a debugger may have put this over the first byte of an instruction.
bool patch_is_breakpoint(uint8_t byte);
