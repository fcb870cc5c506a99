// Whether a process that was only just found is in a state to be entered. No test here stops it.
#pragma once

#include "process/identity.h"

// The process still runs the program that it was forked from.
bool readiness_has_not_executed(pid_t pid);

// After a vfork, the process's memory is still its parent's, and whatever is done to one is done to
// both.
bool readiness_borrows_memory(pid_t pid);

// The process was forked a moment ago, and may be about to become another program.
bool readiness_has_just_forked(struct identity identity);

// The dynamic loader is at work: mappings that graft patched now might be replaced.
bool readiness_is_loading(pid_t pid);
