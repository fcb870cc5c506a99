// Changes the program's own code, by the rules of `struct patch_write`, a run of pages at a time.
#pragma once

#include "tracer/target.h"

struct writes {
    VEC_OF(struct patch_write); // by phase, then address
};

// Fails unless the code is still as in the file. With `touches`, it also makes the pages private,
// which is the slow part of a write.
MUST_USE struct error *text_check(const struct target *target, const struct writes *writes,
                                  bool touches);

MUST_USE struct error *text_apply(const struct target *target, const struct writes *writes);
// Leaves alone any place that holds something else by now.
MUST_USE struct error *text_undo(const struct target *target, const struct writes *writes);

// Whether the mapping's bytes from `start` to `end` are those of its file.
bool text_equals_file(const struct target *target, const struct mapping *mapping, uint64_t start,
                      uint64_t end);
