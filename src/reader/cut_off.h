// Calls that were open when events went missing. Each closes there, since its return may be among
// them. But the return of a call that may trigger a snapshot stores its duration, which tells whose
// it is. Such a call then opens again for its return.
#pragma once

#include "reader/stack.h"

// Closes the top call as lost, and remembers it if its return would have a duration.
void cut_off_close(struct thread *thread, struct observer *observer, uint64_t time_ns);

// `call` has just been pushed for `event`, a return. If that has a duration, it gets the time of
// its entry; and its number and arguments too, if it is remembered.
void cut_off_restore(struct thread *thread, struct call *call, const struct event *event);

void cut_off_forget(struct process *process);
