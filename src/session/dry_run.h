// Plans for the files that --path names, to find the mistakes that would otherwise show only once a
// process runs them.
#pragma once

#include "session/event_rules.h"

// `audience` may be NULL, and then only the request's own form is checked.
MUST_USE struct error *rehearsal_try_request(const struct request *request,
                                             const struct audience *audience);

// Keeps in the event what it has missed. With no event, it checks what the roster gives to all.
MUST_USE struct error *rehearsal_try_event(const struct roster *roster, struct roster_event *event);
