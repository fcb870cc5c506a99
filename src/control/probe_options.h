// The options that say what to trace, shared by every command that installs probes.
#pragma once

#include "control/options.h"

// Fills a `struct request`.
extern const struct option_group probe_options;
// The rows for --prototype, --header, -I and -D alone, which `probe_options` has too.
extern const struct option_group probe_type_options;
