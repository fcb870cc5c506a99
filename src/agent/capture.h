// Stores the fields of a program as a payload, in the format of abi/value.h.
#pragma once

#include "agent/evaluate.h"

// Writes at most `room` bytes, which must be at least the program's `least`, and returns how many.
// While a fetch is pending they are worthless.
uint32_t capture_payload(struct evaluation *evaluation, uint8_t *payload, uint32_t room);

// These two settle each fetch that they need.
bool capture_passes_filter(struct evaluation *evaluation);
// As capture_payload(). With a `record`, it also saves there what the return will need.
uint32_t capture_settled(struct evaluation *evaluation, uint8_t *payload, uint32_t room,
                         struct record *record);
