// Turns graft's signals and the ends of its children into news for a session. It takes over
// SIGCHLD and the signals that would end graft, for good and in every thread that is started later.
#pragma once

#include "session/session.h"

struct signals {
    struct service service;
    struct inheritance inheritance; // what a command must get back
};

// Call it just before session_start(), which takes both members.
MUST_USE struct error *signals_take(struct signals *signals);
// For one whose `service.fd` started as -1.
void signals_fini(struct signals *signals);

// Once the session is over: from now on those that ask graft to end do so, even if it is blocked.
void signals_give_back(void);

// The signals among those that ask graft to end.
void signals_list_ending(sigset_t *set);
