// Flattens the description of an event into a program for the agent (abi/program.h).
#pragma once

#include "abi/program.h"
#include "base/strbuf.h"
#include "event/event.h"

// What only the maker of the probe knows.
struct program_host {
    // Rewrites an EXPR_REGISTER: into the offset at which the probe passes that register, or into
    // another leaf. It may also turn an EXPR_ADDRESS into a constant.
    void (*resolve)(struct program_host *host, struct program_expr *leaf);
    unsigned stack_register, pc_register; // their DWARF numbers
};

// Replaces the contents of `out`. `class` is NULL for one of the agent's hooks.
void program_build(const struct event_class *class, enum probe_role role, struct program_host *host,
                   struct strbuf *out);
