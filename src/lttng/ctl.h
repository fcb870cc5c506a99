// Talks to the LTTng session daemon that the `lttng` command would. Questions go through
// liblttng-ctl, which is loaded on demand. Changes are made by `lttng` itself, so that its defaults
// and its messages are the ones that its users know.
#pragma once

#include "abi/tracepoints.h"
#include "base/arena.h"
#include "base/error.h"
#include "base/strbuf.h"
#include "base/vec.h"

#include <stdint.h>

#define LTTNG_DEFAULT_CHANNEL "channel0"
#define LTTNG_PREFIX TRACEPOINT_PROVIDER ":"

struct lttng_rule {
    const char *channel, *name;
    bool is_enabled;
};

bool lttng_rule_is_grafts(const struct lttng_rule *rule);

// What the daemon says of one session. Set `name` in a zeroed one.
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

// Fills the listing. Without LTTng or without a daemon, no session exists; after an error, nothing
// is known. It waits for as long as the daemon hangs.
MUST_USE struct error *lttng_ctl_list_blocking(struct lttng_listing *listing);
// The same, but it gives up after some seconds.
MUST_USE struct error *lttng_ctl_list(struct lttng_listing *listing);

// For a rule that names no channel: LTTng's default one, unless the session has only others; then
// the first of those by name.
const char *lttng_listing_default_channel(const struct lttng_listing *listing);

// The current session's name, for the caller to free; or NULL.
char *lttng_current_session(void);

// Runs `lttng` with these words, which end with NULL. What it prints is appended to `output`, which
// may be NULL. A failure is an error in its own words; ETIMEDOUT if it has not ended in 15 s.
MUST_USE struct error *lttng_run(const char *const *words, struct strbuf *output);
#define LTTNG_RUN(...) lttng_run((const char *const[]){__VA_ARGS__, NULL}, NULL)
