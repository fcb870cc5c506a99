// The memory of another process, through /proc/PID/mem, which needs no ptrace stop. The descriptor
// is tied to one address space: after an exec, or once the pid is reused, it does not reach the new
// one. Pages that the process cannot write itself take process/code_writer.h.
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

MUST_USE struct error *memory_open(pid_t tid, int *fd);
MUST_USE struct error *memory_read(int fd, uint64_t remote_addr, void *bytes, size_t size);
MUST_USE struct error *memory_write(int fd, uint64_t remote_addr, const void *bytes, size_t size);

// Reads until a NUL, the end of the mapping or the end of `text`, and always ends it.
void memory_read_text(int fd, uint64_t remote_addr, char *text, size_t size);

// The value of an AT_ entry of the process's auxiliary vector, or 0.
uint64_t memory_auxiliary_value(pid_t tid, uint64_t type);
