// What is settled when a session is made. All else is its configuration, which commands change.
#pragma once

#include "base/reporter.h"
#include "consumer/pool.h"
#include "consumer/totals.h"
#include "kernel/kernel.h"

struct session_options {
    struct sink *sink;
    struct reporter *reporter; // for what happens outside any client's command
    struct kernel_request kernel;

    const char *const *command; // to launch, and a NULL; or NULL
    const char *user;
    bool follows_children;
    bool feeds_lttng;     // the events go to LTTng-UST, and the sink learns only of losses
    bool has_live_reader; // a further signal may cut the output short, even if it is only slow
    bool accepts_track_commands; // a client may send `track` and `untrack` later
    bool is_open_ended;          // it goes on with no process, as a client may add some
    uint64_t duration_ns;        // or 0

    struct pool_geometry geometry; // `buffer_count` is worked out
    uint64_t flush_interval_ns;
    uint64_t tally_interval_ns; // between two readings of the counters; 0 if events are recorded
    void (*announce_snapshot)(const struct snapshot_note *note); // for a flight recorder
};

struct session;

// More work for the session's loop, such as a socket.
struct service {
    int fd;               // it runs when this is readable; or -1
    uint64_t interval_ns; // and this often; or 0
    uint64_t due_ns;
    void (*run)(struct service *service, struct session *session);
};
