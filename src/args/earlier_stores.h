// What a caller has stored in an object, by itself or through other calls, before it passes it on.
#pragma once

#include "args/object_use.h"

// Adds to `stores` what lies on the path to `call`, which is one of `accesses`. The caller has the
// object at `start`, and `use` is what the callee does with it.
void earlier_stores_find(const struct access *accesses, const struct access *call,
                         struct rooted start, const struct object_use *use,
                         struct object_use *stores);
