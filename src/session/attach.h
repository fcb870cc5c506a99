// Enters running processes, and changes the probes of those that it is in.
//
// All that is slow happens while the process runs: planning, generating code, copying it in, making
// the pages private. Its threads stop only for the writes that turn the probes on.
#pragma once

#include "process/identity.h"
#include "session/session.h"

// Names the cause and the remedy if graft can't attach to `pid`. It does not touch the process.
MUST_USE struct error *attach_check(pid_t pid);

// The pool that the process has mapped, or NULL if the session is not in it.
struct pool_reader *attach_find_pool(const struct session *session, pid_t pid);

// Does nothing for a process that the session is in already.
MUST_USE struct error *attach_process(struct session *session, struct identity process);

// Plans the objects of a process without touching it.
MUST_USE struct error *attach_plan(struct session *session, pid_t pid);
// Gives a traced process the plan that the session's pilot now chooses for it.
MUST_USE struct error *attach_refresh(struct session *session, pid_t pid);
