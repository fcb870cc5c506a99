// Writes graft's own lines to stderr. That may be a full pipe or a paused terminal, and a session
// must go on and end all the same. So during a session a thread of its own does the writing.
#pragma once

// Beyond this, lines that stderr has not taken are counted and dropped.
enum { MESSAGES_MOST_WAITING_BYTES = 1 << 20 };

// Returns once the line is written or, after messages_stop_blocking(), once stderr seems blocked.
void messages_write(const char *line);

// graft's signals must have been taken (control/signals.h).
void messages_stop_blocking(void);

// graft has been asked to end, so messages_finish() need not wait for a signal.
void messages_hurry(void);
// Waits until every line is written. After a signal it gives up a stderr that is blocked.
void messages_finish(void);
