// What a thread is about to do to code that has probes in it. The agent (agent/code_watch.h) keeps
// this on its stack while the tracer (inject/rewrites.h) acts on it.
#pragma once

#include "abi/agent.h"

enum code_change_kind {
    CODE_UNPROTECT, // it is about to be writable
    CODE_PROTECT,   // it is about to be executable and no longer writable
    CODE_DISCARD,   // its private pages are about to be dropped
    CODE_DISCARDED, // they have been
    CODE_REPLACE,   // other memory is about to be mapped there
    CODE_UNLOAD,    // a library is about to be unloaded, and a probe is amiss
    CODE_END,       // the program is about to exit or execute another, and a probe is amiss
};

struct code_change {
    struct range range;
    uint64_t source; // REPLACE: the new memory's present address or file offset
    int32_t fd;      // REPLACE: its file, or -1. With no source either, it will be blank
    uint8_t kind;
    uint8_t will_report; // DISCARD: the thread runs nothing of the program's until DISCARDED
    uint8_t unused[2];
};
_Static_assert(sizeof(struct code_change) == 32, "shared layout");
