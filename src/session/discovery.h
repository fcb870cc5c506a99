// Enters the processes that --processname and --path ask for, as they appear. One that can't be
// entered is reported once; the session goes on.
#pragma once

#include "process/scan.h"
#include "session/state.h"

struct arrival {
    pid_t pid;
    char name[16];
    uint64_t age_ns;
};

struct discovery {
    struct service service;
    vec(const struct process_filter *) process_filters;
    struct process_scan scan;
    struct map matches; // a pid -> what became of it
    vec(struct arrival) arrivals;
    size_t arrival_count, missed_count;
};

NEVER_NULL struct discovery *discovery_new(void);
void discovery_free(struct discovery *discovery);

// Takes its process filters from the session's configuration.
void discovery_configure(struct session *session);

// Enters what matches now. `client` is the reporter of a live change, or NULL at the start. An
// error is a mistake in the request.
MUST_USE struct error *discovery_look(struct session *session, struct reporter *client);

// Says how long after its start each process was reached.
void discovery_report(const struct session *session, struct reporter *reporter);
