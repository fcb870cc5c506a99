// The options that choose processes, shared by the command line and by enable-event.
#pragma once

#include "control/options.h"
#include "process/match.h"

// Fills a `struct process_choice`.
extern const struct option_group process_options;

// Refuses options that narrow a choice of processes when none was made.
MUST_USE struct error *process_options_check(const struct process_choice *choice,
                                             const struct pids *pids);

// Appends the pids or tids of a list such as "1,2,3".
MUST_USE struct error *process_options_add_ids(struct pids *ids, const char *list);
