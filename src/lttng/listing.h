// What the session daemon says of one session, as `lttng list` shows it. lttng/ctl.h fills it.
#pragma once

#include "abi/tracepoints.h"
#include "base/arena.h"
#include "base/vec.h"

#include <stdint.h>

#define LTTNG_DEFAULT_CHANNEL "channel0"
#define LTTNG_PREFIX TRACEPOINT_PROVIDER ":"

// An event rule of the user-space domain. Its name may be a pattern.
struct lttng_rule {
    const char *channel, *name;
    bool is_enabled;
};

bool lttng_rule_is_grafts(const struct lttng_rule *rule);

// Set `name` in a zeroed one.
struct lttng_listing {
    const char *name;
    bool has_daemon, exists, is_active, takes_snapshots;
    uint64_t created_s;
    const char *output;      // a path or a URL; may be empty
    struct strings channels; // of user space
    vec(struct lttng_rule) rules;
    struct arena arena;
};

void lttng_listing_fini(struct lttng_listing *listing);
#define scoped_lttng_listing __attribute__((cleanup(lttng_listing_fini))) struct lttng_listing

// Whether a rule of that name is enabled in `channel`, or for NULL in any channel.
bool lttng_listing_has_rule(const struct lttng_listing *listing, const char *channel,
                            const char *name);

// The channel for a rule that names none: LTTng's default one or, if the session has only others,
// the first of those by name.
const char *lttng_listing_default_channel(const struct lttng_listing *listing);
