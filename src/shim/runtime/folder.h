// The folder of the trace. It is made at the first event, so a program that calls nothing of the
// library leaves none. All processes that run the same shim with the same $GRAFT_OUTPUT share it.
#pragma once

#include "shim/runtime/output.h"

enum { FOLDER_PATH_BYTES = 4096 };

// Notes the place before the program can change its folder or its environment.
void folder_start(const struct program_start *start);

// Makes or joins the trace, and puts its path in `path`, with room left for a file's name. Returns
// a negated errno on failure. Signals must be held.
long folder_open(char path[FOLDER_PATH_BYTES]);

// For an empty file that will be mapped. Where each write takes a new block, a store to the mapping
// could fault on a full disk.
void folder_avoid_copy_on_write(long fd);

// For events that no stream can count. It needs no system call.
void folder_count_loss(uint64_t count);
// Tells the user, once.
void folder_complain(const char *path, long cause);
