// Carries out commands in an LTTng session: the probes are its keeper's part, the rest is LTTng's.
#pragma once

#include "session/command.h"

// `name` is NULL for the current session.
MUST_USE struct error *lttng_commands_deliver(const char *name,
                                              const struct session_commands *commands);
