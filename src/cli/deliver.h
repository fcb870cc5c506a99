// Sends commands to the live session that they name, and prints its reply. The name is that of a
// running `graft record --session`, else of an LTTng session. NULL is the current LTTng session.
#pragma once

#include "session/command.h"

MUST_USE struct error *deliver_commands(const char *session,
                                        const struct session_commands *commands);

// The same in two steps, for a caller that needs to know the kind of session. `fd` is the control
// socket of a `graft record --session`, or -1 for an LTTng session.
MUST_USE struct error *deliver_connect(const char *session, int *fd);
MUST_USE struct error *deliver_through(int fd, const char *session,
                                       const struct session_commands *commands);
