// The gaps are the bytes of a function that no direct branch has led to. They hold data, dead code,
// or code that is entered through a table or a stored label. Both calls need the runs sorted.
#pragma once

#include "arch/x86_64/flow_walk.h"

// Adds to `pending` the places that may be entered indirectly.
void flow_gaps_search(struct flow_walk *walk);

// Sets `doubt` if a computed jump may lead to code in the gaps that are left in `chunk`.
void flow_gaps_doubt(struct flow_walk *walk, struct chunk *chunk);
