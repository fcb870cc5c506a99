// Answers the two commands that change nothing: `status` and `snapshot`.
#pragma once

#include "session/command.h"

struct session;

// Appends what each of them in the batch prints.
MUST_USE struct error *status_answer(struct session *session,
                                     const struct session_commands *commands, struct strbuf *text);
