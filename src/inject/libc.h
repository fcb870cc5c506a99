// Recognises the C library among a process's objects.
#pragma once

#include "image/image.h"

// Also true of a static program, which has one linked in.
bool libc_is_in(struct image *image);

// The file address of glibc's first constructor, where the agent can load the LTTng provider. It is
// 0 for any other file, and for a glibc that keeps dlopen() elsewhere.
uint64_t libc_find_constructor(struct image *image);
