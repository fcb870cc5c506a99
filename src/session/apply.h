// Changes a session's configuration as commands say: its events, the processes that each is for,
// and which threads record. A batch of commands takes effect as a whole or not at all.
#pragma once

#include "base/reporter.h"
#include "session/command.h"

struct session;

// Returns once the commands are in force; those given before the start are from the start on. It
// passes over `status` and `snapshot`, which change nothing.
MUST_USE struct error *session_apply(struct session *session, struct reporter *reporter,
                                     const struct session_commands *commands);
