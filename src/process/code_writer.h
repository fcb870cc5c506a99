// Writes to the pages of a process that it cannot write itself: its code, its vDSO and graft's code
// in it. No page's protection changes. How depends on the kernel's proc_mem.force_override:
//
//   always   /proc/PID/mem, with no thread stopped
//   ptrace   /proc/TID/mem of a thread that graft holds
//   never    PTRACE_POKETEXT on such a thread, a word at a time
//
// A writer finds that out by trying. If it needs a thread and graft holds none, it stops one until
// its own end, so keep its scope short.
#pragma once

#include "process/tracee.h"

enum code_route { CODE_ROUTE_PROCESS, CODE_ROUTE_THREAD, CODE_ROUTE_WORDS };

struct code_writer {
    pid_t pid, tid;
    int memory_fd; // borrowed; only its address space is written
    enum code_route route;
    int thread_fd;
    struct tracee tracee; // if the writer has stopped it
};

// `tid` is the thread to use, unless it has ended.
struct code_writer code_writer_for(pid_t pid, pid_t tid, int memory_fd);
void code_writer_fini(struct code_writer *writer);
#define scoped_code_writer __attribute__((cleanup(code_writer_fini))) struct code_writer

// If graft dies meanwhile, only the first part may land; but up to 8 bytes land whole or not at
// all.
MUST_USE struct error *code_writer_write(struct code_writer *writer, uint64_t remote_addr,
                                         const void *bytes, size_t size);
// Writes with one system call; or writes nothing and clears `is_written`, where there is no such
// call.
MUST_USE struct error *code_writer_write_at_once(struct code_writer *writer, uint64_t remote_addr,
                                                 const void *bytes, size_t size, bool *is_written);
