// The sink that writes a CTF 1.8 trace into a folder. docs/trace-format.md describes the files.
//
// Whatever becomes of graft, what is on disk stays readable: a description is stored before the
// first packet that needs it, and a failed write is cut back to the last whole packet. Its owner
// must ignore SIGXFSZ, so that a file size limit is an error like any other.
#pragma once

#include "event/stream.h"

enum { CTF_LEAST_MAX_BYTES = 1 << 20 };

struct ctf_options {
    uint64_t max_bytes;         // remove the oldest events to stay within this; 0 for no limit
    bool force;                 // replace the folder if it holds a graft trace
    const char *const *command; // the traced command's words and a NULL; NULL if there is none
};

// "graft-PROGRAM-DATE-TIME", with a number added if that exists. `program` may be a path. The
// caller frees the result.
NEVER_NULL char *ctf_default_folder(const char *program);

// Makes `folder`, or takes it if it is empty, and writes a valid trace of no events into it.
MUST_USE struct error *ctf_sink_new(const char *folder, const struct ctf_options *options,
                                    struct sink **out);

// Removes the trace if no packet has been written, as after a failed launch. Says whether it did;
// if so, all that is left to do with the sink is to free it.
bool ctf_sink_remove_if_empty(struct sink *sink);
