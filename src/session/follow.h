// Keeps up with a program from its first instruction: its launch, its libraries, what it executes.
// A program that graft can't enter runs untraced, with a message.
#pragma once

#include "session/agent_requests.h"

// Starts the session's command, and its consumer. Returns once the executable has its probes; the
// libraries get theirs when the loader reports them, before any constructor.
MUST_USE struct error *follow_launch(struct session *session);

void follow_load(struct session *session, struct agent_request *request);
void follow_exec(struct session *session, struct agent_request *request);
void follow_provider(struct session *session, struct agent_request *request);
