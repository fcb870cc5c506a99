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

#include <stdatomic.h>

struct ranges {
    VEC_OF(struct range);
};

// Judges all of its functions now, and not when one is first asked about. It gives up as soon as
// another thread sets `is_cancelled`.
void evidence_prepare(struct image *image, const atomic_bool *is_cancelled);
// Takes over that judgement from another image, if it is of the same file and has read the same
// instructions in it.
void evidence_adopt(struct image *image, struct image *twin);

// Whether the function that has `address` is such code. This looks at each of its instructions.
bool evidence_is_ordinary(struct image *image, uint64_t address);

// Adds the names under which the image exports other code.
void evidence_list_doubtful_exports(struct image *image, struct map *names);

// Adds the ordinary code of an image that is loaded at `bias`, with the stubs through which it
// imports functions that are not among `doubtful_exports`. The ranges are in no order.
void evidence_list_ranges(struct image *image, uint64_t bias, const struct map *doubtful_exports,
                          struct ranges *ranges);
