// Places the values of a Rust function by its calling convention.
//
// DWARF does not say whether a function is extern "C", what a closure's environment takes, or all
// that decides how a type is passed. So each reading (types/rust_scalars.h) is held against the
// parameters' locations and the code. A value is guessed if those that fit best disagree on it.
#pragma once

#include "args/placement.h"

// `locations` has one for each parameter. Where `may_be_rewritten`, they need not fit any reading.
// Those that LLVM is known to get wrong are mended.
void rust_place(struct values *values, const struct described_function *described,
                struct location *locations, bool may_be_rewritten, struct call_placement call);
