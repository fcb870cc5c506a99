// Changes the probes of a running process to those of its plan.
//
// All that is slow happens while the process runs: planning, generating code, copying it in, making
// the pages private. Its threads stop only for the writes that turn the probes on and off.
#pragma once

#include "session/state.h"

// Plans the objects of a process, and neither touches it nor reports anything. `plan` is left alone
// if the process is gone.
MUST_USE struct error *update_try_plan(struct session *session, pid_t pid, struct plan **plan);

// For a process that has just been entered.
MUST_USE struct error *update_probes(struct session *session, struct reporter *reporter,
                                     struct target *target, const struct shared_pool *pool);
// For one that has probes, after the configuration has changed.
MUST_USE struct error *update_process(struct session *session, struct reporter *reporter,
                                      pid_t pid);
