// Puts the kernel's events of the traced threads into the session's trace.
#pragma once

#include "kernel/kernel.h"

struct session;
struct kernel_events;

MUST_USE struct error *kernel_events_new(struct session *session,
                                         const struct kernel_request *request,
                                         struct kernel_events **feed);
// Not before the sink, which has its classes.
void kernel_events_free(struct kernel_events *feed);

// Watches the chosen threads of the process, and all that it starts.
MUST_USE struct error *kernel_events_watch(struct kernel_events *feed, pid_t pid);
