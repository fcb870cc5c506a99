// One run of the tracer: it enters processes, follows what they load and execute, has the consumer
// drain their events into a sink, and leaves them as it found them.
//
// A session has a configuration, which batches of commands change (session/apply.h). It is empty
// until the first batch, which comes before the start. All of these run on the thread that made the
// session, and that thread never waits for the sink while a process has probes.
#pragma once

#include "process/launch.h"
#include "session/options.h"
#include "session/outcome.h"

// What the options point to is borrowed.
MUST_USE struct error *session_new(const struct session_options *options, struct session **session);
// After session_finish(), unless that has given up the output. The sink must be gone by now.
void session_free(struct session *session);

void session_add_service(struct session *session, struct service *service);

// Launches the command and enters the processes that the configuration names. `signals` must call
// the two functions below; it runs before every wait. After an error nothing is left traced.
MUST_USE struct error *session_start(struct session *session, struct service *signals,
                                     const struct inheritance *inheritance);
// graft has been asked to end.
void session_note_signal(struct session *session, int signal, bool is_from_terminal);
// A child of graft's has ended; `status` is as from wait().
void session_note_exit(struct session *session, pid_t pid, int status);

// Serves the processes until all have ended, the time is up or a signal comes. Then it leaves those
// that remain.
void session_run(struct session *session);
// For a service: leaves every process now, and has session_run() return.
void session_end(struct session *session);

// Waits until the sink has every event, and finishes it if the session had started. Returns what
// has gone wrong in the session. After a signal it gives up an output that is blocked.
MUST_USE struct error *session_finish(struct session *session);

// Waits for a command that has outlived the tracing, unless a signal asks graft to go.
void session_await_command(struct session *session);

const struct session_outcome *session_outcome(const struct session *session);
