// Applies commands to an LTTng session. The session's background graft installs and removes the
// probes, and LTTng gets the event rules, channels, tracking and snapshots.
#pragma once

#include "base/reporter.h"
#include "base/strbuf.h"
#include "session/command.h"

// `name` is NULL for the current session. Text for stdout is appended to `output`, unescaped.
MUST_USE struct error *lttng_commands_apply(const char *name,
                                            const struct session_commands *commands,
                                            struct reporter *reporter, struct strbuf *output);
