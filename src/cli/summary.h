// The lines that end every run: what was matched, traced, skipped, recorded and lost.
#pragma once

#include "session/apply.h"
#include "session/session.h"

// `destination` is where the trace is. It and `steering` may be NULL.
void summary_print(struct session *session, const struct steering *steering,
                   const char *destination);
