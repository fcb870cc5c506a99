// Finds the CTF traces of other tools, such as LTTng, below a folder.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <stdbool.h>

enum { FOREIGN_METADATA_MAGIC = 0x75d11d57 }; // starts each packet of metadata

// A folder with metadata. Those that share a UUID are parts of one trace, and may overlap: they are
// its snapshots or its rotations.
struct foreign_trace {
    const char *path;
    const char *uuid; // its path, if it has none
    bool is_ctf2;
};

// The traces of one session on one host, whose ids mean the same: those of its users or processes.
struct foreign_session {
    const char *folder; // that was searched; NULL until that is over
    const char *prefix;
    vec(struct foreign_trace) traces; // by UUID
};

// A zeroed one is empty.
struct foreign_sessions {
    VEC_OF(struct foreign_session);
    struct arena arena;
};

// Adds what is in or below `folder`, which it borrows, and says whether there was any. It finds
// none in a trace of graft's own.
bool foreign_find(const char *folder, struct foreign_sessions *sessions);

void foreign_sessions_fini(struct foreign_sessions *sessions);
#define scoped_foreign_sessions                                                                    \
    __attribute__((cleanup(foreign_sessions_fini))) struct foreign_sessions
