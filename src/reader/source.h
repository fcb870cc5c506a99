// A stored trace, as a supply of packets in graft's own format. To read another format, convert it
// behind this interface, and have open_source() in trace.c choose it.
#pragma once

#include "reader/foreign.h"
#include "reader/registry.h"

struct source;

struct source_ops {
    // Gives the next packet in order of `begin_ns`, or returns false. The caller gets its bytes,
    // from malloc(). Its classes are in `classes` by then. `is_cut`: its end is missing.
    bool (*next)(struct source *source, struct packet *packet, bool *is_cut);
    void (*free)(struct source *source);
};

struct source {
    const struct source_ops *ops;
    const struct class_table *classes;
    uint64_t clock_offset_ns; // the time since 1970, less the times of its events
    uint64_t done, total;     // its progress, in bytes
    bool is_incomplete;       // its writer has not finished, or never did
    bool has_nameless_frames; // it has backtraces, and no names for them
    struct error *damage;     // the first thing that could not be read; the source frees it
};

// Opens a folder that graft's CTF sink or a shim wrote.
MUST_USE struct error *source_open_native(const char *folder, struct registry *registry,
                                          struct source **out);

// Opens other tools' CTF traces, as one. The session's `folder` is borrowed.
MUST_USE struct error *source_open_babeltrace(const struct foreign_session *session,
                                              struct registry *registry, struct source **out);
