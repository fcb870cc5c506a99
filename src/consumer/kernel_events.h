// Puts the kernel's events of the traced threads into the session's trace.
#pragma once

#include "kernel/kernel.h"

struct session;
struct kernel_feed;

MUST_USE struct error *kernel_feed_new(struct session *session,
                                       const struct kernel_request *request,
                                       struct kernel_feed **feed);
// Not before the sink, which has its classes.
void kernel_feed_free(struct kernel_feed *feed);

// Watches the chosen threads of the process, and all that it starts.
MUST_USE struct error *kernel_feed_watch(struct kernel_feed *feed, pid_t pid);
