// Takes commands to the session that they are meant for.
#pragma once

#include "control/server.h"

// Connects to the `graft record --session` that `session` means. Sets `fd` to -1 if there is none,
// and so an LTTng session is meant. `session` may be NULL.
MUST_USE struct error *deliver_connect(const char *session, int *fd);

// `session` is a running `graft record --session`, else an LTTng session; NULL is the current LTTng
// session. Prints what the session has to say.
MUST_USE struct error *deliver_commands(const char *session,
                                        const struct session_commands *commands);

// The same, through a connected control socket.
MUST_USE struct error *deliver_through(int fd, const struct session_commands *commands);
