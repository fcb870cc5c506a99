// The folder of a trace that is being written. A lock on it keeps a second writer out.
#pragma once

#include "abi/trace.h"
#include "base/error.h"

#include <stdint.h>
#include <sys/uio.h>

struct folder {
    char *path;
    int fd;
    bool is_new; // it did not exist before
};

// Gives an empty, locked folder. With `force`, a graft trace in it is removed first. The folder
// needs folder_fini() even after an error.
MUST_USE struct error *folder_claim(struct folder *folder, const char *path, bool force);
// Locks a folder that exists, and leaves its files alone.
MUST_USE struct error *folder_lock(struct folder *folder, const char *path);
// Removes the trace's files, and the folder too if it is new.
MUST_USE struct error *folder_remove(struct folder *folder);
void folder_fini(struct folder *folder);

// A file in a folder, which only ever ends after a whole append.
struct folder_file {
    char name[48];
    int fd; // -1 while it is closed
    uint64_t size, reserved_end;
    bool is_tight; // no room is reserved beyond its end
};

// Opens or makes the file if it is closed. It changes `parts`.
MUST_USE struct error *folder_append(const struct folder *folder, struct folder_file *file,
                                     struct iovec *parts, int count);
// Replaces bytes that are there, which takes no room on the disk.
MUST_USE struct error *folder_overwrite(const struct folder *folder, struct folder_file *file,
                                        uint64_t offset, const void *bytes, size_t length);
void folder_file_close(struct folder_file *file);

// A file whose name starts with this is *staged*: readers skip it, as it is hidden.
#define FOLDER_STAGED_PREFIX TRACE_CATALOG_FILE "-"

// The rest of its name.
const char *folder_published_name(const struct folder_file *file);
// Gives it that name, in place of any other file.
MUST_USE struct error *folder_rename_staged(const struct folder *folder,
                                            const struct folder_file *file);
// Closes it and does that, unless writing it has met `error`. After any error it is removed.
MUST_USE struct error *folder_publish(const struct folder *folder, struct folder_file *file,
                                      struct error *error);
