// The agent can't run on a goroutine's small stack, so the stubs of Go borrow others. A Go program
// gets those as it is entered, and any other program when a Go library comes into it.
#pragma once

#include "inject/patches.h"

MUST_USE struct error *side_stacks_provide(struct target *target, struct mapper *mapper);
