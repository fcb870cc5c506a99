// Selects processes by name, file, user and environment, not by pid. Testing a process reads /proc
// and neither stops nor changes it.
#pragma once

#include "base/arena.h"
#include "process/proc.h"

// A process must have one of the names or files, and meet all the rest. The texts are borrowed.
struct process_choice {
    struct strings names;
    struct strings paths;       // programs or libraries
    vec(uid_t) uids;            // with none, graft's own
    struct strings environment; // "KEY=VALUE"
    bool is_of_any_user;
    bool is_new_only;
    bool has_children; // for processes that are named by pid: the descendants that they have
};

void process_choice_fini(struct process_choice *choice);

static inline bool process_choice_is_given(const struct process_choice *choice)
{
    return choice->names.count || choice->paths.count;
}

enum file_kind { FILE_PROGRAM, FILE_LIBRARY, FILE_SCRIPT };

struct matched_file {
    const char *path;
    const char *deleted_path; // what /proc calls it once it has been replaced
    enum file_kind kind;
};

// A choice that owns its texts, and is ready to be tested.
struct process_matcher {
    struct process_choice choice;
    vec(struct matched_file) files;
    struct arena arena;
};

// Call process_matcher_fini() even after an error.
MUST_USE struct error *process_matcher_init(struct process_matcher *matcher,
                                            const struct process_choice *choice);
void process_matcher_fini(struct process_matcher *matcher);

// The caller applies `is_new_only`. With `is_admitted` and no --uid, the process may belong to any
// user.
bool process_matcher_matches(const struct process_matcher *matcher, pid_t pid, bool is_admitted);
