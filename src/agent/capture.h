// Stores the fields of a program as a payload, in the format of abi/value.h.
#pragma once

#include "agent/evaluate.h"

// Writes at most `room` bytes, which must be at least the program's `least`, and returns how many.
// While a fetch is pending they are worthless.
uint32_t capture_payload(struct evaluation *evaluation, uint8_t *payload, uint32_t room);

// These two have the kernel make the reads that are pending (agent/fetch.h), so their results are
// final.
struct outcome capture_evaluate(struct evaluation *evaluation, program_ref expr);
// As capture_payload(). Given a return record, it also saves there what the return will need.
uint32_t capture_settled(struct evaluation *evaluation, uint8_t *payload, uint32_t room,
                         struct return_record *record);

static inline bool capture_passes_filter(struct evaluation *evaluation)
{
    return capture_evaluate(evaluation, evaluation->program->filter).value;
}
