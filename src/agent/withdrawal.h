// A withdrawal is a system call by which the program takes memory away from itself: it unmaps,
// moves, replaces, protects, guards or poisons it. The agent hears of the call before it is made,
// and not of its result. It stops reading that memory directly (agent/fetch.h), and holds the call
// back until the reads that other threads have begun are over.
//
// Nearly every such call is about the heap, and costs a few comparisons.
#pragma once

#include "abi/program.h"
#include "agent/guest.h"

// Returns false if the system call is not of that kind.
bool withdrawal_before_syscall(struct agent *agent, const struct hit *hit);
