// Finds the record for a stack slot (abi/agent.h). Generated code does the same for the common case.
#pragma once

#include "agent/guest.h"

// Returns NULL if there is no memory for it.
struct record *records_find(struct agent *agent, uint64_t slot);

// Maps more blocks while that is still allowed. Says whether it could.
bool records_reserve(struct records *records, uint64_t blocks);

enum { RECORDS_FEW_BLOCKS = 256, RECORDS_MANY_BLOCKS = 4000 };
