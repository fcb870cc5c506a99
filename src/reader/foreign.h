// Finds the CTF traces of other tools, such as LTTng, below a folder.
#pragma once

#include "base/arena.h"
#include "base/vec.h"

// The traces of one session on one host, whose ids mean the same: those of its users or processes,
// and of its rotations.
struct foreign_session {
    const char *prefix;
    struct strings traces;
};

// A zeroed one is empty.
struct foreign_sessions {
    VEC_OF(struct foreign_session);
    struct arena arena;
};

// Finds none in a trace of graft's own.
void foreign_find(const char *folder, struct foreign_sessions *sessions);

void foreign_sessions_fini(struct foreign_sessions *sessions);
#define scoped_foreign_sessions                                                                    \
    __attribute__((cleanup(foreign_sessions_fini))) struct foreign_sessions
