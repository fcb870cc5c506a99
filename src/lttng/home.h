// The folder in which LTTng keeps a user's sockets and settings.
//
// The current session is a setting of the `lttng` command, in .lttngrc there. Neither the daemon
// nor liblttng-ctl knows of it.
#pragma once

#include "base/error.h"

const char *lttng_home(void);

// The current session's name, for the caller to free; or NULL. The session may no longer exist.
char *lttng_home_current_session(void);

// NULL leaves the user without a current session.
MUST_USE struct error *lttng_home_set_current_session(const char *name);
