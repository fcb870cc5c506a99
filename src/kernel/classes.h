// The event classes of system calls and of time off the CPU, and their payloads.
#pragma once

#include "base/map.h"
#include "kernel/kernel.h"
#include "kernel/paths.h"

enum { SYSCALL_ARGUMENTS = 6 };

// A zeroed one is empty.
struct kernel_classes {
    struct map syscalls;                  // by number
    const struct event_class *all_others; // with `all`, for the numbers that have no name
    vec(struct path_tracepoint) path_tracepoints;
    struct arena arena;
};

void kernel_classes_fini(struct kernel_classes *classes);

// Refuses a name that is no system call, before any privilege is needed.
MUST_USE struct error *kernel_classes_check(const struct strings *lists);
void kernel_classes_add(struct kernel_classes *classes, const struct strings *lists,
                        struct tracefs *tracefs);
// NULL if that system call is not wanted.
const struct event_class *kernel_classes_find(const struct kernel_classes *classes, int32_t number);

// `end_ns` is 0 for one that was not seen to end. `paths` is NULL if none were seen.
struct kernel_event kernel_classes_syscall(const struct event_class *class, int32_t number,
                                           const uint64_t arguments[SYSCALL_ARGUMENTS],
                                           const struct path_copies *paths, uint64_t start_ns,
                                           uint64_t end_ns, int64_t result);
struct kernel_event kernel_classes_off_cpu(uint64_t start_ns, uint64_t end_ns, bool was_preempted);
