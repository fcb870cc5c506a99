// From the symbols that patterns matched to the functions that get probes: one target for each
// piece of code, however many names and patterns lead to it.
//
// A clone (foo.isra.0) is foo. An IFUNC stands for its implementations, which take its name, or is
// refused unless they are all known. A cold part is no function. A .part is entered both from its
// function and from inlined copies of that function's start, so it is a target only under its full
// name.
//
// Code that several functions were folded into has a target for the calls that may be any of
// theirs, and after it one for each function that was chosen. A thunk that holds a method's body is
// the method.
#pragma once

#include "plan/folds.h"
#include "plan/rule.h"
#include "types/debug_info.h"

struct probe_target {
    const struct function *function; // NULL if a pattern was refused
    const struct symbol *symbol;     // that it is named after, or NULL
    const char *name;
    const char *name_with_parameters;
    struct strings aliases;
    bool is_implementation; // of the IFUNC `symbol`
    bool is_secondary;      // a clone or an old version, which yields the plain event name
    bool is_part;
    bool is_part_alone;  // and was matched only as a piece of its function
    bool is_entry_only;  // in a shim
    const char *refusal; // why it can't be traced, or NULL

    const struct fold_member *member; // that `function` is, or NULL
    bool is_ambiguous;                // it is for the calls of any member of that fold
    bool has_twin;                    // and the member has a probe of its own too

    // See plan/thunks.h.
    const struct symbol *thunk;    // that `function` is, or NULL
    const struct function *method; // of that thunk
    bool is_outer_variant;         // its calls are counted at the variant that it calls
    bool may_miss_thunk;

    // The first `deciding_count` rules say which calls are kept: a rule that gives the name exactly
    // overrides those that only have a glob for it.
    struct rule_list rules;
    size_t deciding_count;
    bool is_exact;
    bool is_for_libcalls; // and for no other option, at the function itself
    enum scope_reach reach;

    // Those of --under and --prune, and of them the ones that also ask for its events. They are in
    // `rules` only if no other rule has chosen the function.
    struct rule_list opening_rules, recording_rules;
};

struct targets {
    VEC_OF(struct probe_target);
    struct folds folds;
};

// By address. Text lives in the rules' arena. `info` is the image's. `libcalls` are the rules that
// take all that the image exports.
void targets_find(struct rules *rules, const struct rule_list *libcalls, struct image *image,
                  bool is_main, struct debug_info *info, struct targets *targets);
void targets_fini(struct targets *targets);

// Whether the C runtime's start-up code calls it, and not the program. --libcalls leaves these out.
bool targets_is_runtime_call(const char *symbol);
