// Starts a session's command, with probes in it from its first instruction.
#pragma once

#include "process/launch.h"
#include "session/state.h"

// Starts the consumer too. Returns once the executable has its probes; the libraries get theirs
// when the loader reports them, before any constructor.
MUST_USE struct error *launch_command(struct session *session,
                                      const struct inheritance *inheritance);
