// Answers the requests that traced threads have left in the mailboxes of a session's pools.
#pragma once

#include "session/state.h"

void agent_requests_serve(struct session *session);

// A thread can't be stopped inside vfork, where it stays while its child waits for graft. This sees
// such children through their exec, and leaves them waiting for their libraries, so that a shell
// does not go on to the next.
void agent_requests_release_vforks(struct session *session, pid_t pid);
