// Evaluates the expressions of a program (abi/program.h) at a hit.
#pragma once

#include "agent/evaluation.h"

// It is hidden so that taking its address needs no relocation, for which the agent has no loader.
__attribute__((visibility("hidden"))) struct outcome evaluate(struct evaluation *evaluation,
                                                              program_ref reference);

enum { PROCNAME_BYTES = 16 };

// Says whether the thread's name could be had.
bool evaluate_procname(const struct evaluation *evaluation, uint8_t name[PROCNAME_BYTES]);
