// The event rules that graft's events need in an LTTng session.
#pragma once

#include "base/reporter.h"
#include "lttng/listing.h"
#include "session/command.h"

// Refuses options that drop an entry after it was recorded, which LTTng cannot do. Refuses any
// request if graft was built without LTTng-UST.
MUST_USE struct error *lttng_rules_check(const struct request *request);

// Does LTTng's part of an enable-event, a disable-event or an enable-channel, and lists the session
// again. Other commands are ignored.
MUST_USE struct error *lttng_rules_apply(struct lttng_listing *session,
                                         const struct session_command *command,
                                         struct reporter *reporter);

// Has `lttng` run the command as it was typed, in this session.
MUST_USE struct error *lttng_rules_pass_through(const struct lttng_listing *session,
                                                const struct session_command *command,
                                                struct reporter *reporter);
