// The part of record, trace and top that is steered: --session, --script, --processname and --path.
// These are the steps of a run, in order.
#pragma once

#include "cli/tracing.h"
#include "session/apply.h"

// Reads the script and claims the session's name.
MUST_USE struct error *helm_prepare(struct tracing *tracing, bool has_command);
// Whether there are or may be processes to trace, without a command or -p.
bool helm_finds_processes(const struct tracing *tracing);
void helm_adjust_options(const struct tracing *tracing, struct session_options *options);
// Leaves `steering` NULL if nothing asks for it.
MUST_USE struct error *helm_take(const struct tracing *tracing, struct session *session,
                                 struct steering **steering);
// Starts to answer the control socket.
void helm_open(struct tracing *tracing, struct session *session, struct steering *steering,
               const char *destination);
// Gives up the session's name, and says its part of the summary.
void helm_close(struct tracing *tracing, struct steering *steering);
void helm_fini(struct tracing *tracing);
