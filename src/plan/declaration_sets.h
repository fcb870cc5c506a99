// The declarations of a plan's rules. Those of the request hold for every rule. A selector with
// sources of its own gets both compiled together, apart from those of any other selector.
#pragma once

#include "base/map.h"
#include "plan/request.h"

// Zeroed, it is ready for declaration_sets_read().
struct declaration_sets {
    const struct declaration_sources *common_sources;
    struct strings common_prototypes; // the names that they declare
    vec(struct declarations *) all;   // the request's first
    struct map by_sources;
};

// Reads the request's sources, which must outlive the sets.
MUST_USE struct error *declaration_sets_read(struct declaration_sets *sets,
                                             const struct declaration_sources *sources);
// `selector` may be NULL. Selectors with the same sources share the result.
MUST_USE struct error *declaration_sets_get(struct declaration_sets *sets,
                                            const struct selector *selector,
                                            struct declarations **declarations);
// Adds the name of each prototype that no rule for which it holds has used.
void declaration_sets_list_unused(const struct declaration_sets *sets, struct strings *names);
void declaration_sets_fini(struct declaration_sets *sets);
