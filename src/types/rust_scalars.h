// rustc treats some types as one scalar or as a pair of them, however deeply those are wrapped, and
// passes them so. This works its rules back from the layouts that DWARF gives.
//
// DWARF leaves out some of what the rules ask, such as whether a struct is #[repr(C)]. Each such
// *question* has a usual answer, and a *reading* gives the other answer to some of them.
#pragma once

#include "types/type.h"

enum { MAX_RUST_QUESTIONS = 12 };

// Set `unusual` and `version` before use; questions are numbered as they first come up.
struct rust_reading {
    unsigned version; // 63 for rustc 1.63
    uint32_t unusual; // a bit for each question
    unsigned count;
    const void *subjects[MAX_RUST_QUESTIONS];
    bool is_remote;    // it has an answer that is only for when no likelier reading fits
    bool is_overasked; // there were more questions, or a type that could not be read
};

enum rust_odds { ODDS_FAIR, ODDS_REMOTE };

// Whether the reading gives the unusual answer. A subject has one question.
bool rust_reading_ask(struct rust_reading *reading, const void *subject, enum rust_odds odds);
// Whether the compiler is at least that version. Those between `unsure_from` and it may behave so.
bool rust_reading_is_since(struct rust_reading *reading, unsigned unsure_from, unsigned version);

struct rust_scalar {
    uint64_t offset, size;
    enum { SCALAR_UNSIGNED, SCALAR_SIGNED, SCALAR_POINTER, SCALAR_FLOAT } kind;
    bool is_bit; // 0 or 1, which LLVM keeps in one bit
};

// Returns how many scalars the type is: 1, 2, or 0 if it is just memory or has no size.
unsigned rust_scalars_find(struct rust_reading *reading, const struct type *type,
                           struct rust_scalar scalars[2]);
