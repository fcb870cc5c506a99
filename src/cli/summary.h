// The lines that end a record, trace or top.
#pragma once

#include "session/options.h"

// `destination` says where the trace is, or is NULL.
void summary_print(struct session *session, const struct session_options *options,
                   const char *destination);
