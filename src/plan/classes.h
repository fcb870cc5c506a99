// Puts together the events of one probe from the rules that chose it. Where several meet, the probe
// records all that any of them records, and keeps what any of the deciding ones keeps.
#pragma once

#include "plan/rule.h"

// A field or a context that was left out.
struct omission {
    const struct clause *clause;
    const char *reason;
};

struct classes {
    struct event_class *on_hit, *on_return; // without a name or a subject yet
    uint64_t slower_than_ns;
    uint32_t max_depth;
    bool wants_arguments;
    bool has_registers;       // in place of those, whose types are not known
    struct omission omission; // the first; zeroed if there is none
    bool has_guessed_filter;
    const char *unread_output; // the first that has no saved value left for it, or NULL
};

// Whether the rules use the function's types at all.
bool classes_need_types(const struct rule_list *rules);

// Returns why there is no probe, which is that no rule's filter fits, or NULL.
const char *classes_make(const struct scope *scope, const struct rule_list *rules,
                         size_t deciding_count, struct classes *classes);
