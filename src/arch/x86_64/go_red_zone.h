// Go keeps nothing below the stack pointer, with one exception. Around a call into runtime.duffzero
// or runtime.duffcopy it saves RBP there, just where a probe would save registers.
#pragma once

#include "arch/x86_64/code.h"

// Marks the instructions of those callers, and all of their callees, at which that word is live.
void go_red_zone_find(struct code *code, struct marks *live);
