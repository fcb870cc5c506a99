// Finds the record for a stack slot (abi/agent.h). Generated code does the same for the common
// case.
#pragma once

#include "agent/guest.h"

// Returns NULL if there is no memory for it.
struct record *records_find(struct agent *agent, uint64_t slot);

// Maps enough for a process that is about to give up the right to map more.
void records_stock_up(struct records *records);
