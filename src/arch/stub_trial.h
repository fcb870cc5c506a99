// A function that does nothing, with the probes of a real one: they record two arguments and a
// result. The tracer calls it in its own process, to learn what such probes cost.
#pragma once

#include "arch/stubs.h"
#include "base/strbuf.h"

// Adds the function to `code`, which must be empty. It may run at any address.
MUST_USE struct error *stub_trial_build(const struct stub_target *target, struct strbuf *code);
