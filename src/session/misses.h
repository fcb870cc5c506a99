// Words what a session's events have missed: patterns that matched nothing, and skipped functions.
#pragma once

#include "session/state.h"

// These two add a few sentences at most, with their text in `arena`.
void misses_list_event(const struct session *session, const struct event_rule *event,
                       struct arena *arena, struct strings *sentences);
void misses_list_skips(const struct session *session, size_t first, struct arena *arena,
                       struct strings *sentences);

// For enable-event: says both, for the events of these names and the skips after `known_skips`.
void misses_say(const struct session *session, struct reporter *reporter,
                const struct strings *names, size_t known_skips);

// For the summary: every pattern that has matched nothing in any plan.
void misses_list_all(const struct session *session, struct strings *sentences);
// For one that has no event: what its patterns suggest as the reason.
void misses_list_silences(const struct session *session, struct strings *sentences);
