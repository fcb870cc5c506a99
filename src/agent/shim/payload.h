// Judges an event by its filter and makes its payload, with the agent's own code.
#pragma once

#include "agent/evaluate.h"
#include "agent/shim/output.h"

enum { PAYLOAD_COPY_BYTES = 32768, PAYLOAD_SPARE_BYTES = 64 };

// The memory for one event in the making. A stack may be too small for it.
struct workbench {
    struct evaluation evaluation;
    uint8_t payload[MAX_PAYLOAD_BYTES + PAYLOAD_SPARE_BYTES];
    char texts[MAX_PAYLOAD_BYTES + 2 * SHIM_MAX_FORMATS];
    _Alignas(16) uint8_t scratch[sizeof(struct fetch_scratch) + PAYLOAD_COPY_BYTES];
};

// Describes a thread as the agent's code expects.
void payload_init_lane(struct lane *lane, int32_t tid);

// Comes first.
bool payload_passes_filter(struct workbench *bench, struct lane *lane,
                           const struct occurrence *occurrence);
// Fills `bench->payload`, and returns its size.
uint32_t payload_make(struct workbench *bench, const struct occurrence *occurrence);
