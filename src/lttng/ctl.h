// Controls LTTng's session daemon, the one that the `lttng` command would reach, through
// liblttng-ctl. Channels and rules are those of the user-space domain.
//
// The library waits for as long as the daemon hangs, so each call runs on a thread of its own, and
// fails after some seconds. The thread is gone when a call returns in time.
#pragma once

#include "base/error.h"
#include "lttng/listing.h"

// Fills the listing, or replaces what it holds. Without LTTng or without a daemon, no session
// exists. An error says nothing of the session, and leaves the listing as it was.
MUST_USE struct error *lttng_ctl_list(struct lttng_listing *listing);
// The same on the caller's thread and with no timeout.
MUST_USE struct error *lttng_ctl_list_blocking(struct lttng_listing *listing);

// `folder` is an absolute path. A daemon must be running, and the current session stays as it is.
MUST_USE struct error *lttng_ctl_create(const char *session, const char *folder);
// With `waits`, it returns once the trace is complete.
MUST_USE struct error *lttng_ctl_destroy(const char *session, bool waits);

// It is no error if the session is in that state already.
MUST_USE struct error *lttng_ctl_start(const char *session);
// Also waits until the buffers are written out. ETIMEDOUT if the daemon answers, but they never
// are.
MUST_USE struct error *lttng_ctl_stop(const char *session);

// Adds a channel with the contexts vpid and vtid.
MUST_USE struct error *lttng_ctl_add_channel(const char *session, const char *channel,
                                             uint64_t subbuf_bytes, uint64_t subbuf_count);

// A channel that does not exist is made with LTTng's defaults.
MUST_USE struct error *lttng_ctl_enable_rule(const char *session, const char *channel,
                                             const char *rule);
// Disables all the channel's rules of that name, whatever their filters.
MUST_USE struct error *lttng_ctl_disable_rule(const char *session, const char *channel,
                                              const char *rule);

struct lttng_losses {
    uint64_t discarded_events, lost_packets;
};

// Sums over the session's channels, the kernel's included.
MUST_USE struct error *lttng_ctl_count_losses(const char *session, struct lttng_losses *losses);
