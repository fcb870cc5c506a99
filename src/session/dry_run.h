// Plans for the files that --path names, to find the mistakes that would otherwise show only once a
// process runs them.
#pragma once

#include "session/event_rules.h"

// `process_filter` may be NULL, and then only the request's own form is checked.
MUST_USE struct error *dry_run_request(const struct request *request,
                                       const struct process_filter *process_filter);

// Keeps in the event what it has missed. With no event, it checks what the set of rules gives to
// all.
MUST_USE struct error *dry_run_event(const struct event_rules *event_rules,
                                     struct event_rule *event);
