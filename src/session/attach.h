// Enters running processes.
#pragma once

#include "base/reporter.h"
#include "process/identity.h"

struct session;

// Names the cause and the remedy if graft can't attach to `pid`. It does not touch the process.
MUST_USE struct error *attach_check(pid_t pid);

// Does nothing for a process that the session is in already.
MUST_USE struct error *attach_process(struct session *session, struct reporter *reporter,
                                      struct identity process);
