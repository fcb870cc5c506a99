// Where the control sockets are: /tmp/graft-UID/KEY, in a folder that only its owner can enter.
// $GRAFT_SESSION_DIR replaces /tmp. The place does not depend on a login, so that root and a shell
// in another PID namespace find the same one.
#pragma once

#include "base/error.h"

// Refuses a name for `graft record --session`. Such a name is its own key; other keys start with a
// dot.
MUST_USE struct error *control_check_name(const char *name);

// Claims the key, replacing the socket of a dead graft. `os_code` is EADDRINUSE if a live one has
// it. The caller removes and frees `path`.
MUST_USE struct error *control_listen(const char *key, int *fd, char **path);

// Sets `fd` to -1 if no session has that key. Root finds other users' sessions too, and can pick
// one as UID/KEY.
MUST_USE struct error *control_connect(const char *key, int *fd);
