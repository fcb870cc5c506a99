// A function that does nothing, with the probes of a real one: they record two arguments and a
// result. The tracer calls it in its own process, to learn what such probes cost.
#pragma once

#include "arch/stubs.h"

enum { STUB_TRIAL_BYTES = 8192 };

// Writes the function at `code`, where it will run.
MUST_USE struct error *stub_trial_write(const struct stub_target *target,
                                        uint8_t code[static STUB_TRIAL_BYTES]);
