// The options that add the kernel's events to a trace.
#include "cli/tracing.h"

#include <stddef.h>

static struct error *add_syscalls(void *settings, const char *value)
{
    vec_push(&((struct kernel_request *)settings)->syscalls, value);
    return NULL;
}

static const struct option_row rows[] = {
    {"syscall", 0, "NAME,...",
     "Record these system calls of the traced threads; globs, numbers and 'all' work", add_syscalls,
     0},
    {"sched", 0, NULL, "Record the time that they spend off the CPU", NULL,
     offsetof(struct kernel_request, wants_switches)},
    {0},
};

const struct option_group kernel_options = {"Kernel events", rows};
