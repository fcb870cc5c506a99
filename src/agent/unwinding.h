// Stands in for glibc's _dl_find_object() where the address is in graft's code, so that libgcc can
// unwind from there. No registration is needed, so the program's own unwinding takes no lock.
#pragma once

#include "agent/runtime.h"

// Says whether it has filled `result`, a struct dl_find_object.
bool unwinding_find_object(struct agent *agent, uint64_t pc, uint64_t result);
