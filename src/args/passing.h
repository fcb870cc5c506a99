// Places a call by the calling convention, where its types may leave open how they are passed.
//
// Each choice among the candidates of those types is held against the evidence: DWARF's locations,
// what the prologue stores, the registers and slots that the code reads, and what it does for its
// result. A value has a place only if all choices that survive give it the same one.
#pragma once

#include "args/placement.h"

// `locations` is NULL without DWARF. With `may_be_rewritten`, they and the code say nothing of the
// convention. A value that is left open is unavailable, and has `is_guessed` set.
void passing_place(struct values *values, struct call_placement call, struct dialect dialect,
                   const struct location *locations, bool may_be_rewritten);
