// Whole reads and writes, which carry on after a short count or a signal, and ways to tell whether
// a file has changed.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/strbuf.h"
#include "base/vec.h"

#include <stdint.h>

// Appends to `contents`. More than `limit` bytes is an error.
MUST_USE struct error *file_read(const char *path, size_t limit, struct strbuf *contents);
MUST_USE struct error *file_read_fd(int fd, const char *name, size_t limit,
                                    struct strbuf *contents);

// Returns false, with errno set, unless it got all of the bytes.
bool file_read_at(int fd, void *bytes, size_t length, uint64_t offset);

MUST_USE struct error *file_write_fd(int fd, const char *name, const void *bytes, size_t length);

// Finds `command` as execvp() would. The caller frees the result; NULL if there is none.
char *file_find_command(const char *command);

// Appends the names in a folder, sorted, without "." and "..". They live in `arena`.
MUST_USE struct error *file_list_folder(const char *path, struct arena *arena,
                                        struct strings *names);

// In $TMPDIR. The caller frees the path, and removes the folder.
MUST_USE struct error *file_make_temporary_folder(char **path);

// A memfd with the content of `fd`; -1 if that fails, or the file changes meanwhile.
int file_copy_to_memory(int fd, const char *name);

// The absolute path by which `fd` was opened, or ""; for the caller to free.
NEVER_NULL char *file_path_of_fd(int fd);

// What stat() tells of one state of a file. It is zeroed if stat() fails.
struct file_stamp {
    uint64_t device, inode, size;
    uint64_t modified_ns, changed_ns; // mtime, which anyone can set back, and ctime
    bool is_linked;                   // it is neither deleted nor a memfd
};

struct file_stamp file_stamp_of_fd(int fd);
struct file_stamp file_stamp_of_path(const char *path);
bool file_stamps_share_inode(const struct file_stamp *a, const struct file_stamp *b);
bool file_stamps_equal(const struct file_stamp *a, const struct file_stamp *b);

// Whether the file last changed more than `age_ns` ago, allowing for the grain of its timestamps.
// Until that holds for an age of 0, a further write may leave the stamp as it is.
bool file_stamp_is_older(const struct file_stamp *stamp, int64_t age_ns);

struct error *file_changed_error(const char *name);
