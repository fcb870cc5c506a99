// Root directories of containers and chroots, saved so that files can be looked up in them later.
// All users of one root share a descriptor, and only the most recently used roots keep theirs. In
// any other, no file is found until the root is saved again. Any thread may call these functions.
#pragma once

#include <stdint.h>

// A root is known by a number, which is the same each time that it is saved.
enum { SAVED_ROOT_OWN = 0 };

// `root_fd` is as for base/root.h, and stays the caller's.
uint64_t saved_root_add(int root_fd);

// As their namesakes in base/root.h.
int saved_root_find(uint64_t root, const char *path);
int saved_root_open(uint64_t root, const char *path);
char *saved_root_real_path(uint64_t root, const char *path);
