// Reads an object's call frame information (.eh_frame) where it is loaded. No library can: this
// runs inside a probe, with no heap and little stack.
#pragma once

#include "agent/runtime.h"

enum rule_kind {
    RULE_SAME,
    RULE_UNDEFINED,
    RULE_AT_OFFSET, // from the canonical frame address
    RULE_IS_OFFSET,
    RULE_IN_REGISTER,
    RULE_AT_EXPRESSION, // the operand is its offset among the object's entries
    RULE_IS_EXPRESSION,
};

// How to get the caller's registers at one instruction.
struct cfi_rules {
    int32_t operands[CPU_UNWOUND_REGISTERS];
    uint8_t kinds[CPU_UNWOUND_REGISTERS];
    uint8_t frame_register; // CFI_BY_EXPRESSION if the operand is one
    bool is_signal_frame;
    int32_t frame_operand;
};

enum { CFI_BY_EXPRESSION = 0xff };

// Never reads past `end`; it then gives zeros and sets `is_overrun`.
struct cfi_reader {
    const uint8_t *at, *end;
    bool is_overrun;
};

uint64_t cfi_fixed(struct cfi_reader *reader, unsigned size, bool is_signed);
uint64_t cfi_variable(struct cfi_reader *reader, bool is_signed);

bool cfi_find_rules(const struct unwind_object *object, uint64_t pc, struct cfi_rules *rules);
