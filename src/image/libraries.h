// Finds shared libraries as the dynamic loader would, without running anything: through DT_RPATH,
// LD_LIBRARY_PATH, DT_RUNPATH, the loader's cache and the standard folders.
#pragma once

#include "base/vec.h"
#include "image/image.h"

// Owns its images.
struct libraries {
    VEC_OF(struct image *);
    bool is_incomplete; // one was not found
};

// Opens the library `name`, as `requester` would get it; that may be NULL. NULL if there is none.
struct image *libraries_find(const char *name, const struct image *requester);

// The same for a name as people say it: "sqlite3", "libsqlite3" and "libsqlite3.so" lead to
// "libsqlite3.so.0".
struct image *libraries_find_loosely(const char *name);

// Opens all that is loaded with `program`, in the loader's order: LD_PRELOAD, what it needs
// directly or not, and its interpreter.
void libraries_open_needed(const struct image *program, struct libraries *libraries);
void libraries_fini(struct libraries *libraries);

#define scoped_libraries __attribute__((cleanup(libraries_fini))) struct libraries
