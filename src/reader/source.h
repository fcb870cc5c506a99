// A stored trace, as a supply of packets in graft's own format. To read another format, convert it
// behind this interface, and have open_source() in trace.c choose it.
#pragma once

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
    struct error *damage;     // the first thing that could not be read; the source frees it
};

// Opens a folder that graft's CTF sink or a shim wrote.
MUST_USE struct error *source_open_native(const char *folder, struct registry *registry,
                                          struct source **out);

// Opens other tools' CTF traces, which are in or below `folder`, as one. `folder` is borrowed.
MUST_USE struct error *source_open_babeltrace(const char *folder, const struct strings *traces,
                                              struct registry *registry, struct source **out);
