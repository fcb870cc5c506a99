// Plans for the files that --path names, to find the mistakes that would otherwise show only once a
// process runs them.
#pragma once

#include "session/event_rules.h"

// All events, on the files of that filter.
MUST_USE struct error *dry_run_events(const struct event_rules *event_rules,
                                      const struct process_filter *process_filter);

// One event, on its own files; it keeps what it has missed there. With no event, it checks the
// settings that hold for all.
MUST_USE struct error *dry_run_event(const struct event_rules *event_rules,
                                     struct event_rule *event);
