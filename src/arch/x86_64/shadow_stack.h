// With a shadow stack (CET), the processor keeps its own copy of each return address, and a RET to
// any other address kills the program. Only a CALL that ends at an address can make that copy, so
// a call must then stay where it is.
//
// A program may turn its shadow stack on at any time, however its files are marked, and the C
// library does so after the executable has its probes. So the question is whether the host has
// them.
#pragma once

#include <stdbool.h>

// GRAFT_SHADOW_STACKS=on or off overrides what the host says.
bool shadow_stack_is_possible(void);
