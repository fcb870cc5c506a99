// Processes chosen by what they are and not by their pid, now or later. Telling whether one matches
// reads /proc and never touches it.
#pragma once

#include "process/proc.h"

// A process must have one of the names or files, and meet all the rest. The texts are borrowed.
struct process_choice {
    struct strings names;
    struct strings paths;       // programs or libraries
    vec(uid_t) uids;            // with none, graft's own
    struct strings environment; // "KEY=VALUE"
    bool is_new_only;
};

void choice_fini(struct process_choice *choice);

static inline bool choice_is_given(const struct process_choice *choice)
{
    return choice->names.count || choice->paths.count;
}
