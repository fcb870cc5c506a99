// What /proc says about a process or one of its threads. Ids are those of graft's PID namespace.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vec.h"

#include <stdint.h>
#include <sys/types.h>

struct pids {
    VEC_OF(pid_t);
};

struct proc_status {
    char name[64];
    char state; // 'R', 'S', 'T', 'Z', ...
    pid_t pid, parent, tracer;
    pid_t vpid, vtid;
    uid_t real_uid, effective_uid;
    gid_t effective_gid;
    int seccomp_mode, seccomp_filters;
    bool has_no_new_privileges;
    bool is_dying; // it has been killed, or has no memory any more
};

// `name` is a file in /proc/TID.
MUST_USE struct error *proc_read(pid_t tid, const char *name, struct strbuf *contents);
MUST_USE struct error *proc_status(pid_t tid, struct proc_status *status);
// Whether the thread is there and not dying. If so, it has filled `status`, which may be NULL.
bool proc_is_alive(pid_t tid, struct proc_status *status);
// Refuses another user's process, unless graft is root.
MUST_USE struct error *proc_check_owner(const struct proc_status *status);

// The path of the thread's executable or, if that is hidden, its name; for the caller to free.
NEVER_NULL char *proc_program(pid_t tid);

// A field of /proc/PID/stat; 0 if the process is gone.
uint64_t proc_stat_number(pid_t pid, int fields_after_name);
// In clock ticks since boot; with the pid it names a process for good. 0 if the process is gone.
uint64_t proc_start_time(pid_t pid);
// An inode number; 0 if it can't be read. A tid of 0 stands for graft.
uint64_t proc_pid_namespace(pid_t tid);

// These replace what the list held.
void proc_list_processes(struct pids *pids);
void proc_list_threads(pid_t pid, struct pids *tids);

// A thread that has not exited, through which the process's memory can be seen; or 0.
pid_t proc_live_thread(pid_t pid);
// The first such thread that passes `test`; or 0.
typedef bool proc_test(const struct proc_status *status, const void *context);
pid_t proc_find_live_thread(pid_t pid, proc_test *test, const void *context);
bool proc_thread_exists(pid_t pid, pid_t tid);

// The thread of `pid` that knows itself as `vtid`, or 0.
pid_t proc_find_thread(pid_t pid, pid_t vtid);

// Yama's ptrace_scope, or 0 where there is none.
int proc_yama_scope(void);
