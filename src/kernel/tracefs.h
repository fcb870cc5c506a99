// The kernel's descriptions of its tracepoints.
#pragma once

#include "base/error.h"

#include <traceevent/event-parse.h>

struct tracefs {
    int fd;
    struct tep_handle *formats;
};

// Where it is not mounted, a privileged graft gets a mount of its own that nobody else sees.
MUST_USE struct error *tracefs_open(struct tracefs *tracefs);
void tracefs_close(struct tracefs *tracefs);

// NULL if this kernel has no such tracepoint. It lasts until the close.
struct tep_event *tracefs_find(struct tracefs *tracefs, const char *system, const char *name);
