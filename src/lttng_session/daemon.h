// The background graft of an LTTng session. It keeps the session's events installed in the
// processes that they are for, now and later. It ends, and restores them all, with its last event
// or with the session.
#pragma once

#include "lttng/ctl.h"

// Connects to its control socket. Without one `fd` is -1, unless `may_start` starts it.
MUST_USE struct error *daemon_connect(const struct lttng_listing *session, bool may_start, int *fd);
