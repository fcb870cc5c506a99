// Asks the tracer for something, through a mailbox of the pool.
#pragma once

#include "agent/thread_identity.h"

// Returns when the tracer has answered, or has shown no life for a while.
void request_send(struct agent *agent, struct thread_identity self, enum request_kind kind,
                  uint64_t first, uint64_t second);

// Does not wait, and makes no system call. Returns false if no mailbox is free.
bool request_post(const struct agent *agent, struct thread_identity self, enum request_kind kind,
                  uint64_t first, uint64_t second);
