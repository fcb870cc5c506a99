// The calls of a long run of tail calls, which all wait for one return. The program needs no memory
// for them, so there may be millions; here each takes about three bytes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tail_call {
    uint64_t number, entry_ns, class_index;
};

struct tail_log;

// Makes the log if it is NULL. Beyond 128 MB a call is forgotten, and so stays unfinished.
void tail_log_push(struct tail_log **log, const struct tail_call *call);
// Takes the latest call out. Accepts NULL.
bool tail_log_pop(struct tail_log *log, struct tail_call *call);
void tail_log_free(struct tail_log *log);
