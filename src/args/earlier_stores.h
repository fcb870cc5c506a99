// What a caller has stored in an object, by itself or through other calls, before it passes it on.
#pragma once

#include "args/object_use.h"

struct passed_object {
    struct accesses accesses;     // of the caller
    const struct access *call;    // among those
    struct rooted start;          // where the caller has the object
    const struct object_use *use; // what the callee does with it
    bool has_container;           // so its caller goes on to destroy it
};

// Adds to `stores` what lies on the first path to the call. Returns the access on that path that is
// of an earlier object in the same place, or NO_ACCESS.
int32_t earlier_stores_find(const struct passed_object *object, struct object_use *stores);
// Adds what lies on the paths that run into that one after `limit`. An optimiser that keeps a store
// on one path to the call needs those bytes on all.
void earlier_stores_find_aside(const struct passed_object *object, int32_t limit,
                               struct object_use *stores);
