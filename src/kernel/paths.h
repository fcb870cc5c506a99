// The paths that system calls are given. From Linux 6.19 on, the tracepoint of such a call has the
// kernel's own copy of each. Nothing else could say what the memory held at that moment.
#pragma once

#include "abi/value.h"
#include "kernel/tracefs.h"

#include <stdint.h>

enum { MOST_PATHS = 3, MOST_PATH_BYTES = 160 };

// Where the tracepoint of one system call has them.
struct path_tracepoint {
    int id;
    int32_t number;
    uint32_t count;
    struct {
        size_t pointer_offset, copy_offset;
    } paths[MOST_PATHS];
};

// The paths of one call, in the order of its arguments.
struct path_copies {
    int32_t number;
    uint32_t count;
    struct path_copy {
        uint64_t remote_addr;
        enum value_state state;
        char text[MOST_PATH_BYTES + 1];
    } paths[MOST_PATHS];
};

// Says whether `argument` is a path that the kernel copies, and if so adds it to `tracepoint`.
bool paths_add(struct path_tracepoint *tracepoint, struct tep_event *format,
               const struct tep_format_field *argument);

// Reads a sample of the tracepoint. The caller frees the result.
NEVER_NULL struct path_copies *paths_read(const struct path_tracepoint *tracepoint,
                                          const uint8_t *raw, size_t size);
