// What --snapshot-on adds to a function's probe. The filters and the --slower-than of such a rule
// are the condition of ACTION_SNAPSHOT, and narrow nothing: the probe keeps the calls that its
// other rules keep, or all if it has none, and always the call that triggers.
#pragma once

#include "expr/conditions.h"
#include "expr/saved.h"
#include "plan/rule.h"

// The triggers of one probe. Zeroed, it has none.
struct probe_triggers {
    struct conditions conditions; // with the marks of expr/saved.h
    struct strbuf filters;        // as they were written
    bool has_unfiltered;
};

void probe_triggers_fini(struct probe_triggers *triggers);

// `at_entry` and `at_return` are the rule's compiled filter; either may be NULL.
void probe_triggers_add(struct probe_triggers *triggers, struct arena *arena,
                        const struct rule *rule, const struct expr *at_entry,
                        const struct expr *at_return);

// It takes slots from `saved`. The conditions must have passed compile_check_size().
const struct trigger_class *probe_triggers_make(const struct probe_triggers *triggers,
                                                struct arena *arena, struct saved *saved);

// The tracer would take a triggering call back for being too quick. So beside a trigger, a rule's
// --slower-than becomes a part of its filter at the return, which this gives.
const struct expr *triggers_add_duration(struct arena *arena, const struct rule *rule,
                                         const struct expr *at_return);

// What lets a triggering call pass a filter at its return.
const struct expr *triggers_is_kept(struct arena *arena);

// The return of a call that may trigger stores its duration, as the call may outlast the buffers.
struct field triggers_duration_field(void);
