// Runs the programs of lttng-tools. Only a program's exit status says whether it has succeeded: its
// text is for the user, and graft never parses it. Each is ended after 15 s, with ETIMEDOUT.
#pragma once

#include "base/reporter.h"

// Runs `lttng` with words that the user has typed, which end with NULL. Its text goes to the
// reporter or, after a failure, into the error.
MUST_USE struct error *lttng_tool_run(const char *const *words, struct reporter *reporter);

// Starts a session daemon as `lttng create` would, and returns once that takes requests.
MUST_USE struct error *lttng_tool_start_daemon(void);
