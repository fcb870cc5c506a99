// System calls and time off the CPU of chosen threads, from perf_event_open(), as events on the
// same clock as calls. An event stands at its start, and has its duration as a field.
// One thread at a time may use a `struct kernel`.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "event/event.h"

#include <sys/types.h>

struct kernel_request {
    struct strings syscalls; // lists of names, globs or numbers, with commas between them
    bool wants_switches;
    uint64_t slower_than_ns; // for the receiver to apply
    bool keeps_failed;       // the same, for system calls
};

static inline bool kernel_is_wanted(const struct kernel_request *request)
{
    return request->syscalls.count || request->wants_switches;
}

enum { KERNEL_MAX_PAYLOAD_BYTES = 400, KERNEL_NAME_BYTES = 16 };

struct kernel_event {
    const struct event_class *class;     // lasts as long as the kernel
    uint64_t time_ns, duration_ns;       // UINT64_MAX if it has not ended
    char thread_name[KERNEL_NAME_BYTES]; // at its start
    bool has_failed;
    uint16_t size;
    uint8_t payload[KERNEL_MAX_PAYLOAD_BYTES];
};

struct kernel_receiver {
    // One thread's events come in order.
    void (*receive)(struct kernel_receiver *receiver, pid_t pid, pid_t tid,
                    const struct kernel_event *events, size_t count);
    void (*lose)(struct kernel_receiver *receiver, uint64_t count);
};

struct kernel;

// Where a privilege is missing, the error says which.
MUST_USE struct error *kernel_new(const struct kernel_request *request, struct kernel **kernel);
void kernel_free(struct kernel *kernel);
DEFINE_SCOPED(kernel)

// With `inherits`, also the threads and processes that it starts. Watching a thread twice is
// harmless. `name` is the one that it has now.
MUST_USE struct error *kernel_watch(struct kernel *kernel, pid_t tid, const char *name,
                                    bool inherits);

// Empties the kernel's buffers, which is quick.
void kernel_collect(struct kernel *kernel);
// Passes on what was over by `until_ns`; for UINT64_MAX, also what is still going on.
void kernel_deliver(struct kernel *kernel, uint64_t until_ns, struct kernel_receiver *receiver);
