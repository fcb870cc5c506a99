// Lists the ways in which a Rust function may be called, for args/rust.h to choose among.
#pragma once

#include "arch/rust_convention.h"
#include "args/placement.h"

struct rust_function {
    struct values *values;
    const struct described_function *described;
    struct location *locations;
    struct call_placement call;
    size_t count;
    bool may_be_rewritten;
    bool suits_c; // by its types
    bool may_be_c, is_usually_c;
    enum rust_odds odds_of_other; // convention
    bool hides_environment, may_spread;
    struct arena arena; // for readings that are only tried
};

struct candidate_reading {
    struct rust_reading reading;
    struct rust_call call;
    bool is_c;
    bool reads_others; // the code reads a register in which this passes nothing
    unsigned parameter_misfit, result_misfit;
    unsigned misfit;        // both, even where the choice disregards the former
    bool is_result_partial; // only some of its registers are seen to be returned
    unsigned doubts;        // which only choose among those that fit equally well
};

struct candidate_readings {
    VEC_OF(struct candidate_reading);
};

// The usual reading comes first. It also completes `function`, from `suits_c` on.
void rust_readings_list(struct rust_function *function, struct candidate_readings *candidates);
struct candidate_reading rust_readings_place(struct rust_function *function, struct arena *arena,
                                             uint32_t unusual);
// Places a result as the likeliest reading has it.
void rust_readings_place_result(struct values *values, const struct described_function *described,
                                struct value *result);
