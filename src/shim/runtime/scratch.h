// The memory for one event in the making. A stack may be too small for it.
#pragma once

#include "abi/shim.h"
#include "agent/evaluate.h"

enum { PAYLOAD_COPY_BYTES = 32768, PAYLOAD_SPARE_BYTES = 64 };

struct scratch {
    struct evaluation evaluation;
    uint8_t payload[MAX_PAYLOAD_BYTES + PAYLOAD_SPARE_BYTES];
    char texts[MAX_PAYLOAD_BYTES + 2 * SHIM_MAX_FORMATS];
    _Alignas(16) uint8_t fetch[sizeof(struct fetch_scratch) + PAYLOAD_COPY_BYTES];
};
