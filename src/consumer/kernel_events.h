// Puts the kernel's events of the traced threads into the trace. The session's thread says whom to
// watch, and the consumer's does the rest. Their lock is not held while events go to the sink.
#pragma once

#include "consumer/pool_reader.h"
#include "consumer/thread_predicate.h"
#include "kernel/kernel.h"

struct kernel_events;

MUST_USE struct error *kernel_events_new(const struct kernel_request *request,
                                         bool follows_children, struct kernel_events **events);
// Not before the sink, which has its classes.
void kernel_events_free(struct kernel_events *events);

// Watches the process and all that it starts or, with `only`, just those of its threads.
MUST_USE struct error *kernel_events_watch(struct kernel_events *events, pid_t pid,
                                           const struct thread_predicate *only);
// Until the probes were live, it was graft that kept the threads off the processor.
void kernel_events_note_live(struct kernel_events *events, uint64_t now_ns);

// `filter` is NULL if all threads record.
void kernel_events_sweep(struct kernel_events *events, struct packetizer *packetizer,
                         const struct thread_predicate *filter, enum sweep sweep);
