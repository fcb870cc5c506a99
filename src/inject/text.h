// Changes the program's own code, by the rules of `struct patch_write`, a run of pages at a time.
#pragma once

#include "inject/target.h"

struct writes {
    VEC_OF(struct patch_write); // by phase, then address
};

// Makes the pages private, which is the slow part of a write.
void text_touch(const struct target *target, const struct writes *writes);

// Fails unless the code is still as in the file.
MUST_USE struct error *text_apply(const struct target *target, const struct writes *writes);
// Leaves alone any place that holds something else by now.
MUST_USE struct error *text_undo(const struct target *target, const struct writes *writes);

// Whether `now` is the write in one page and the original in the other, as after a page was
// dropped.
bool text_is_torn(const struct patch_write *write, const uint8_t *now);

struct text_census {
    bool is_present; // some of the writes are in the process, whatever memory is there by now
    bool is_shared;  // one of those is in memory that is not the process's alone
    bool is_changed; // some are not, though the code has not been unmapped or loaded anew
};

// Keeps only the writes that are there to be undone.
struct text_census text_take_census(const struct target *target, struct writes *writes);

// Whether the mapping's bytes from `start` to `end` are those of its file.
bool text_equals_file(const struct target *target, const struct mapping *mapping, uint64_t start,
                      uint64_t end);
