// A plan, and the objects that have been worked out under it. Each is planned once, however many
// processes load it. Planning touches no process and reports nothing, so a plan can be tried.
#pragma once

#include "inject/injector.h"

struct object_probes {
    struct plan *plan;
    struct map image_plans; // by image, and whether it is the executable
    struct map objects;     // by image and role; the injector owns them
    size_t matched_count;
};

// Frees the plan too.
void object_probes_fini(struct object_probes *probes);

// An error is the user's to mend. The object is then planned with no probes.
MUST_USE struct error *object_probes_get(struct object_probes *probes, struct injector *injector,
                                         struct image *image, struct role role,
                                         struct object **object);

// Of two functions of one name, the first to be planned gets the plain event name. So a plan that
// replaces another must first meet that one's objects, in the same order.
void object_probes_inherit(struct object_probes *probes, struct injector *injector,
                           const struct object_probes *earlier);
