// Gives out the names of events. They are the same in CTF files, LTTng and shims, so they keep to
// LTTng's rules: no name twice, no quote, and 255 bytes with the provider.
#pragma once

#include "base/map.h"
#include "event/event.h"

enum { MAX_EVENT_NAME_BYTES = 255 - (sizeof "graft:" - 1) };

// A zeroed one is empty.
struct event_names {
    struct map taken;
};

void event_names_fini(struct event_names *names);

// Claims `wanted`, or else `wanted@OBJECT+0xADDRESS`, cut to end in a hash if it is too long.
const char *event_names_claim(struct event_names *names, struct arena *arena, const char *wanted,
                              const struct subject *subject);
// The same for a pair, which ends in "_entry" and "_return".
void event_names_claim_pair(struct event_names *names, struct arena *arena, const char *wanted,
                            const struct subject *subject, const char **entry, const char **exit);
