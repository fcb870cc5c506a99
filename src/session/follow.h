// Keeps up with a program from its first instruction: the libraries that it loads, and what it
// executes. A program that graft can't enter runs untraced, with a message.
#pragma once

#include "inject/agent_request.h"
#include "session/state.h"

// Refuses a file that thread `tid` can't execute under ptrace as it would without.
MUST_USE struct error *follow_check_privileges(pid_t tid, const char *path);
// Lets a stopped thread go on into its exec and, if that succeeds, enters the new program.
MUST_USE struct error *follow_across_exec(struct session *session, struct tracee *tracee,
                                          uint32_t denied_calls);

void follow_load(struct session *session, struct agent_request *request);
void follow_exec(struct session *session, struct agent_request *request);
void follow_provider(struct session *session, struct agent_request *request);
