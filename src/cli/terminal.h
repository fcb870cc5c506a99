// What a command does differently for a person at a terminal: colour, a pager and progress.
#pragma once

#include "base/error.h"
#include "views/output.h"

#include <stdint.h>
#include <sys/types.h>

// Whether `fd` is a terminal that takes escape sequences.
bool terminal_is_capable(int fd);

// `when` is the value of --color, or NULL.
MUST_USE struct error *terminal_choose_color(const char *when, struct output *output);

// If `output` is a terminal, starts a pager and sends the output there. Returns its pid, or 0.
pid_t terminal_start_pager(struct output *output);
// Waits for the person to leave the pager, whose output has been closed. Accepts 0.
void terminal_wait_for_pager(pid_t pager);

// A line on stderr that tells how far long work has come. It starts zeroed.
struct progress {
    uint64_t due_ns;
    bool is_shown;
};

// `context` is a `struct progress`. At a share of 1 the line is erased.
void terminal_show_progress(void *context, double share);
