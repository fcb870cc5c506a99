// What graft's events need of an LTTng session, and what they can't have there.
#pragma once

#include "lttng/ctl.h"
#include "session/command.h"

// Refuses what would take an entry back after the fact, and everything if graft lacks LTTng-UST.
MUST_USE struct error *lttng_rules_check(const struct request *request);

// Enables `rule` in the channel, which may be NULL, unless it is so already.
MUST_USE struct error *lttng_rules_enable(const struct lttng_listing *session, const char *channel,
                                          const char *rule);

// Does LTTng's part of an enable-event, a disable-event or an enable-channel.
MUST_USE struct error *lttng_rules_apply(struct lttng_listing *session,
                                         const struct session_command *command);

// Has `lttng` carry out the command as it was typed, in this session.
MUST_USE struct error *lttng_rules_pass_through(const struct lttng_listing *session,
                                                const struct session_command *command);
