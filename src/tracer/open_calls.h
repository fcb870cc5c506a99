// The calls that are open in a process's records (abi/records.h), as the tracer sees them.
#pragma once

#include "tracer/target.h"

// Closes all of them, so that none leads to the session's code any more. The process is paused.
MUST_USE struct error *open_calls_retire(const struct target *target);
