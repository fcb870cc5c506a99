// Starts a command. The child waits before its exec, so that graft can seize it; if graft dies
// instead, it goes ahead untraced.
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/types.h>

// What the child must get back, since graft changes these for itself.
struct inheritance {
    sigset_t blocked, ignored;
};

void launch_note_inheritance(struct inheritance *inheritance);

struct launch {
    pid_t pid;
    int go_fd, failure_fd;
};

// `user` is the name of the account to run it as, or NULL.
MUST_USE struct error *launch_start(const char *const *words, const char *user,
                                    const struct inheritance *inheritance, struct launch *launch);
// Has graft itself take on that account.
MUST_USE struct error *launch_become(const char *user);
void launch_let_go(struct launch *launch);

// Waits for the exec. If that failed, `os_code` says why.
MUST_USE struct error *launch_finish(struct launch *launch, const char *command);

// Whether executing the file would raise the privileges of thread `tid`, which it doesn't under
// ptrace.
bool launch_raises_privileges(pid_t tid, const char *path);
