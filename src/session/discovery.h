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

struct watcher {
    struct service service;
    struct session *session;
    vec(const struct audience *) audiences;
    struct lookout lookout;
    struct map matches; // a pid -> what became of it
    vec(struct arrival) arrivals;
    size_t arrival_count, missed_count;
};

// Adds its service to the session.
void watcher_init(struct watcher *watcher, struct session *session);
void watcher_fini(struct watcher *watcher);

// Call after changing `audiences`. It enters what matches now. An error is a mistake in the
// request.
MUST_USE struct error *watcher_look(struct watcher *watcher);

// Says how long after its start each process was reached.
void watcher_report(struct watcher *watcher);
