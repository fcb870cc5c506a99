// The little that a shim needs of a C library. It can't use the program's: that may be what is
// traced, may not have started yet, or may be in the middle of the very same call.
#pragma once

#include "agent/runtime.h"

#include <linux/uio.h>

// These join enum agent_call. The first is all that making and writing a trace takes.
#define CALL_USE_FILES ((enum agent_call)(1 << 30))
#define CALL_TUNE_FILES ((enum agent_call)(1 << 28)) // never risked under any filter
#define CALL_HOLD_SIGNALS ((enum agent_call)(1 << 29))

#define system_call(name, ...) system_call_six(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define system_call_six(number, a, b, c, d, e, f, ...)                                             \
    cpu_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

// These return a negated errno on failure.
long system_open(const char *path, int flags);
// Writes all of it, and changes `parts`. Signals must be held.
long system_write(long fd, uint64_t offset, struct iovec *parts, int count);
// Reads what fits, and ends it with a NUL.
long system_read_file(const char *path, char *text, size_t size);

void system_close(const long *fd);
#define scoped_file __attribute__((cleanup(system_close))) long

struct file_facts {
    uint64_t device, inode, size; // all 0 if the file is not open
};

struct file_facts system_file_facts(long fd);
void system_sleep(void);

// Writes a line that starts with "graft: ". `words` ends in NULL; `cause` is a negated errno, or 0.
// Signals must be held.
void system_write_message(long fd, const char *const *words, long cause);

size_t text_length(const char *text);
bool text_equals(const char *a, const char *b);
// What follows `start` in `text`, or NULL if it does not begin so.
const char *text_after(const char *text, const char *start);
const char *text_basename(const char *path);
// These write a NUL too, and return its place.
char *text_put(char *at, const char *text);
char *text_put_number(char *at, uint64_t number, unsigned base, unsigned least_digits);
