// Follows the control flow from a function's entry. What it reaches is surely code; a function's
// extent may hold data too, which a sweep from its start would take for instructions.
#pragma once

#include "arch/x86_64/code.h"

// A way out of the code that was followed: a return, an indirect jump, a jump to another function,
// or, with `falls`, the last instruction before one.
struct departure {
    struct instruction instruction;
    uint64_t target; // 0 unless it is direct
    bool falls;
};

struct departures {
    VEC_OF(struct departure);
};

// Returns why some of the code may have been missed, or NULL. `entries` may be NULL; see
// exits_find().
const char *flow_follow(struct code *code, uint64_t address, const struct marks *entries,
                        struct departures *departures);

// Whether an instruction at `address` is reached from the entry of the function that it lies in, or
// of any that was followed before.
bool flow_reaches(struct code *code, uint64_t address);

// Within a function, all that is not reached may be data, but for the filler straight after what
// is. After its end there may be code without a name, unless something there is read.
bool flow_may_be_data(struct code *code, uint64_t address);

// Follows the function of a chunk, unless that was done before. Nothing that flow_follow() calls
// may call this or the two above.
void flow_survey(struct code *code, struct chunk *chunk);

// Against Spectre, a compiler may replace a return or an indirect jump by a call of code that
// rewrites the stack and returns. Says whether `call` is one, and through which register it jumps,
// or ZYDIS_REGISTER_NONE if it returns.
bool flow_is_retpoline(struct code *code, const struct instruction *call, ZydisRegister *through);
