// Changes a session as commands say: its events, the processes that each is for, and which threads
// record. A batch of commands takes effect as a whole or not at all.
#pragma once

#include "control/server.h"

struct steering;

// Call between session_new() and session_start(), and free it after the session.
NEVER_NULL struct steering *steering_new(struct session *session);
void steering_free(struct steering *steering);
DEFINE_SCOPED(steering)

// Before the start: has the session enter every process that matches, now or later.
MUST_USE struct error *steering_watch(struct steering *steering,
                                      const struct process_choice *choice);

// Returns once the commands are in force; before the start, they are from the start. It fits
// `struct control_handler`.
MUST_USE struct error *session_apply(void *steering, const struct session_commands *commands,
                                     struct reply *reply);

size_t steering_event_count(const struct steering *steering);

// For the summary: says when processes were reached.
void steering_report(struct steering *steering);
// Adds a sentence for each pattern that has matched nothing, even where its event has fared best.
void steering_list_unmatched(const struct steering *steering, struct strings *sentences);
