// Enters the processes that --processname and --path ask for, as they appear. One that can't be
// entered is reported once; the session goes on.
#pragma once

#include "process/scan.h"
#include "session/process_filter.h"
#include "session/session.h"

struct arrival {
    pid_t pid;
    char name[16];
    uint64_t age_ns;
};

struct discovery {
    struct service service;
    struct session *session;
    vec(const struct process_filter *) process_filters;
    struct process_scan scan;
    struct map matches; // a pid -> what became of it
    vec(struct arrival) arrivals;
    size_t arrival_count, missed_count;
};

// Adds its service to the session.
void discovery_init(struct discovery *discovery, struct session *session);
void discovery_fini(struct discovery *discovery);

// Call after changing `process_filters`. It enters what matches now. An error is a mistake in the
// request.
MUST_USE struct error *discovery_look(struct discovery *discovery);

// Says how long after its start each process was reached.
void discovery_report(struct discovery *discovery);
