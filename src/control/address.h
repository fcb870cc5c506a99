// Where the control sockets are: /tmp/graft-UID/KEY, in a folder that only its owner can enter.
// $GRAFT_SESSION_DIR replaces /tmp. The place does not depend on a login, so that root and a shell
// in another PID namespace find the same one.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <sys/socket.h>

// Refuses a name for `graft record --session`. Such a name is its own key; other keys start with a
// dot.
MUST_USE struct error *address_check_name(const char *name);

// Claims the key, replacing the socket of a dead graft. `os_code` is EADDRINUSE if a live one has
// it. The caller removes and frees `path`.
MUST_USE struct error *address_listen(const char *key, int *fd, char **path);

// Connects to a session of one's own, or for UID/KEY to that user's. Sets `fd` to -1 if there is
// none. A socket that someone else has put in its place is an error.
MUST_USE struct error *address_connect(const char *key, int *fd);

struct address_owners {
    VEC_OF(uid_t);
};

// Appends the other users who have a live session with that key. Only root can tell.
void address_find_owners(const char *key, struct address_owners *owners);

// Who is at the other end. The pid is 0 if that process is outside the caller's PID namespace.
struct ucred address_peer(int fd);
