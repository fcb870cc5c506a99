// What steering.c and status.c share.
#pragma once

#include "session/apply.h"
#include "session/discovery.h"
#include "session/plan_cache.h"
#include "session/thread_filter.h"

// What orders change.
struct course {
    struct roster roster;
    struct tracking tracking;
};

struct identities {
    VEC_OF(struct identity);
};

struct steering {
    struct pilot pilot;
    struct session *session;
    struct roster_store store;
    struct course course;
    struct lineups lineups;
    struct map last_lineups;   // of each pid
    struct audience *watched;  // by the session's own options, or NULL
    struct identities awaited; // named before the start
    struct map runners;        // the identities of those that are about to execute their program
    struct map heard;          // the notes that clients have been told
    struct watcher watcher;
    bool has_started;
};

// The events that are for the process.
void steering_list_events(struct steering *steering, pid_t pid, struct roster_events *events);
void steering_list_members(const struct steering *steering, struct pids *pids);

// Says what is amiss with the events of these names, and what was skipped after `known_skips`.
void status_say_doubts(struct steering *steering, const struct strings *names, size_t known_skips);
void status_describe(struct steering *steering, struct strbuf *text);
