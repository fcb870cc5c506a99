// The ways out of a call, other than a return.
#pragma once

#include "agent/records.h"

// Follows a tail call, if that can be done. Otherwise it gives the return record of the call that
// is leaving; NULL if there is none.
struct return_record *leaving_by_jump(const struct agent *agent, const struct program *program,
                                      struct hit *hit);

// These say whether traced calls are being left. If so, they set the hit's hook values: the stack
// pointer that the thread goes on with and, for an exception, the address of its type's name or 0.
bool leaving_by_exception(struct agent *agent, const struct program *program, struct hit *hit);
bool leaving_by_longjmp(struct agent *agent, const struct program *program, struct hit *hit);
