// While the session plans the executable of a command, a second thread copies that file's code
// (base/snapshot_pages.h), and analyses the libraries that the loader is likely to map. It does
// that in images of its own, which it hands over when it has ended. The object cache takes one only
// for the very file that the process has mapped, so a wrong guess costs time and changes no result.
#pragma once

#include "inject/object.h"
#include "inject/object_cache.h"

struct prefetch;

// NULL if that would not pay, as on one processor. The functions below accept NULL.
struct prefetch *prefetch_start(const struct image *program, bool needs_debug_symbols,
                                bool feeds_lttng);

// Call it once the object has its plan. If that is the program, with so many probes that the thunk
// is likely to be needed, the thread gets pages for the heap, and judges which code is ordinary
// (arch/evidence.h).
void prefetch_expect_evidence(struct prefetch *prefetch, const struct object *object);

// Call it once the object's exits are known. If it needs that judgement, this waits for it.
void prefetch_take_evidence(struct prefetch *prefetch, const struct object *object);

// Waits for the thread, offers its libraries to the cache, and frees `prefetch`.
void prefetch_finish(struct prefetch *prefetch, struct object_cache *cache, bool needs_evidence);
