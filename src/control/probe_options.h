// The options that say what to trace, shared by every command that plants probes.
#pragma once

#include "control/options.h"

// Fills a `struct request`.
extern const struct option_group what_options;
// The rows for --prototype, --header, -I and -D alone, which `what_options` has too.
extern const struct option_group what_type_options;
