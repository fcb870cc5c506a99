// The lines that end every run: what was matched, traced, skipped, recorded and lost.
#pragma once

#include "tracer/session.h"

// `destination` is where the trace is, or NULL.
void summary_print(struct session *session, const char *destination);
