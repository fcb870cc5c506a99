// The evidence that the thunk (arch/resident.h) needs: which code is ordinary C, C++ or Rust, as
// far as a return address is concerned.
//
// Such code has a compiler's unwind rules, keeps the platform's calling convention, never looks at
// its return address, and lies among more code like it. Code that graft knows nothing of is not.
#pragma once

#include "abi/agent.h"
#include "base/map.h"
#include "base/vec.h"
#include "image/image.h"

struct ranges {
    VEC_OF(struct range);
};

// Whether the function that has `address` is such code. This looks at each of its instructions.
bool evidence_is_ordinary(struct image *image, uint64_t address);

// Adds the names under which the image exports other code.
void evidence_list_doubtful_exports(struct image *image, struct map *names);

// Adds the ordinary code of an image that is loaded at `bias`, with the stubs through which it
// imports functions that are not among `doubtful_exports`. The ranges are in no order.
void evidence_list_ranges(struct image *image, uint64_t bias, const struct map *doubtful_exports,
                          struct ranges *ranges);
