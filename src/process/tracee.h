// A thread that graft holds with ptrace, which it does only for moments. At every instant the
// thread is in a state from which it goes on unharmed if graft dies. No signal is sent, and none is
// lost.
//
// The kernel forces one exception. Being asked to stop makes epoll_wait() and its kin fail with
// EINTR, and only a thread that has stopped can be made to restart the call.
//
// All of this must run on one thread of graft, with SIGCHLD blocked in all of them.
#pragma once

#include "arch/registers.h"
#include "base/error.h"

#include <sys/types.h>

struct tracee {
    pid_t pid, tid;
    bool is_held;    // seized, and not yet gone
    bool is_stopped; // and `registers` are its own
    bool may_exec;
    int signal; // that it was about to take
    struct registers registers;
};

#define TRACEE_GUARDIAN_NAME "graft-guardian" // see inject/guardian.h

// Waits some seconds at most while the thread is held by another graft, or by the guardian of a
// killed one. tracee_seize() does so too.
// Returns the tracer that holds the thread at the last look, or 0.
pid_t tracee_await_other_graft(pid_t tid);

// Seizes the thread and asks it to stop. Release it whatever comes of that.
MUST_USE struct error *tracee_seize(struct tracee *tracee, pid_t pid, pid_t tid);
MUST_USE struct error *tracee_await_stop(struct tracee *tracee);
MUST_USE struct error *tracee_store_registers(struct tracee *tracee);

// Whether graft holds the thread, and it has stopped.
bool tracee_is_stopped(pid_t tid);
// Fails unless the stopped thread still runs the program whose memory is open as `memory_fd`. What
// graft has read there must never steer it in another program, which may have more privileges.
MUST_USE struct error *tracee_check_memory(pid_t tid, int memory_fd);

// A thread that has not stopped yet can't be let go; tracee_reap() does that once it has.
void tracee_release(struct tracee *tracee);
#define scoped_tracee __attribute__((cleanup(tracee_release))) struct tracee

// Called when a system call of a remote call has ended.
struct remote_call_observer {
    struct error *(*after_syscall)(struct remote_call_observer *observer, long number, long result);
};

// Has the stopped thread run a remote call, and leaves it stopped. If a signal comes first the
// thread takes it, so it may be left at the start of a handler. `observer` may be NULL.
MUST_USE struct error *tracee_run(struct tracee *tracee, int memory_fd,
                                  const struct remote_call *remote_call,
                                  struct remote_call_observer *observer, long *result);

// Lets a stopped thread that is about to exec do so. If `has_executed`, it is left stopped before
// the new program's first instruction, as the process's only thread.
MUST_USE struct error *tracee_follow_exec(struct tracee *tracee, bool *has_executed);

// Collects one child that has ended, without waiting. Returns its pid, or 0 if there is none.
pid_t tracee_reap(int *wait_status);
