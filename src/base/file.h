// Whole reads and writes, which carry on after a short count or a signal.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/strbuf.h"
#include "base/vec.h"

// Appends to `contents`. More than `limit` bytes is an error.
MUST_USE struct error *file_read(const char *path, size_t limit, struct strbuf *contents);
MUST_USE struct error *file_read_fd(int fd, const char *name, size_t limit,
                                    struct strbuf *contents);

MUST_USE struct error *file_write_fd(int fd, const char *name, const void *bytes, size_t length);

// Finds `command` as execvp() would. The caller frees the result; NULL if there is none.
char *file_find_command(const char *command);

// Appends the names in a folder, sorted, without "." and "..". They live in `arena`.
MUST_USE struct error *file_list_folder(const char *path, struct arena *arena,
                                        struct strings *names);

// In $TMPDIR. The caller frees the path, and removes the folder.
MUST_USE struct error *file_make_temporary_folder(char **path);
