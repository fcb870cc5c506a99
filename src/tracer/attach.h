// Enters running processes, and changes the probes of those that it is in.
//
// All that is slow happens while the process runs: planning, generating code, copying it in, making
// the pages private. Its threads stop only for the writes that turn the probes on.
#pragma once

#include "tracer/session.h"

// Names the cause and the remedy if graft can't attach to `pid`. It does not touch the process.
MUST_USE struct error *attach_check(pid_t pid);

// Does nothing for a process that the session is in already.
MUST_USE struct error *attach_process(struct session *session, pid_t pid);

// Makes `request`, which must outlive the session, the plan of every traced process. After an error
// the last plan still holds.
MUST_USE struct error *attach_replan(struct session *session, const struct request *request);
