// The files of a process, which may be in a container or a chroot.
#pragma once

#include "base/root.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct process_root {
    int fd;              // for base/root.h; ROOT_OWN if it is graft's too, or is not known
    bool is_known;       // false if the process has ended, or may not be looked at
    bool shares_mounts;  // with graft
    char path[PATH_MAX]; // as /proc/PID/maps would write it; empty for "/"
};

void process_root_init(struct process_root *root, pid_t tid);
void process_root_fini(struct process_root *root);
#define scoped_process_root __attribute__((cleanup(process_root_fini))) struct process_root

// A path from /proc/PID/maps or the like, as the process would write it. NULL if it is outside the
// root, as a library that was loaded before a chroot() is.
const char *process_root_inside(const struct process_root *root, const char *path);

// An O_PATH descriptor of what the process would reach by `path`, or -1.
int process_find_file(pid_t tid, const char *path);
