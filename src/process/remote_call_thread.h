// Picks the thread that runs remote calls, which need some of its stack. A goroutine's stack has no
// guard page, and may end a few bytes below the stack pointer, where its neighbour begins. Go's
// monitor thread never runs a goroutine, so there is always a thread with room.
#pragma once

#include "process/stop_all.h"

// `first` is stopped. Sets `chosen` to that, or to `spare`, a zeroed tracee in which it then holds
// another thread. `is_go` says that the process is known to have goroutines.
MUST_USE struct error *remote_call_thread_hold(struct tracee *first, struct tracee *spare,
                                               int memory_fd, bool is_go, struct tracee **chosen);

// The same among threads that are all stopped. NULL if none has room.
struct tracee *remote_call_thread_pick(const struct stop_all *stopped, bool is_go);
