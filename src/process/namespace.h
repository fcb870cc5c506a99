// Pids and tids across nested PID namespaces. `viewer` is a process, by graft's pid for it, whose
// namespace is graft's or lies inside it. The result is 0 if there is no such thread.
#pragma once

#include <sys/types.h>

// Graft's id for the thread that `viewer` calls `id`.
pid_t namespace_id_from(pid_t viewer, pid_t id);
// What `viewer` calls the thread that graft calls `id`.
pid_t namespace_id_for(pid_t viewer, pid_t id);
