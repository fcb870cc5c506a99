// The description of a container whose elements do not lie in a row (abi/walk.h).
//
//   Expression     LIST                     TREE                    INDEXED
//   WALK_START     the first node           the root, or 0          the element in slot
//   WALKED_INDEX WALK_END       what the last links to   the root's parent WALK_EDGE      the last
//   node            the first node WALK_SLOTS how many; else WALK_LENGTH WALK_IS_USED 0 for an
//   empty slot WALK_VALUE                                                      a map's value, if it
//   lies apart
//
// WALK_LENGTH is the number of elements, and WALK_IS_SOUND is 0 for a container that contradicts
// itself. All but WALK_START may be NULL. WALK_END is then 0, and it is also where the first node's
// back link leads, and the WALK_EDGE of an empty container.
//
// A BTREE has its root in WALK_START, the root's height in WALK_END, and a WALK_LENGTH. The others
// are of WALKED_NODE: WALK_SLOTS is the number of its elements, WALK_KEY and WALK_CHILD are the
// element and the child WALKED_INDEX, and it is child number WALK_PLACE of its WALK_PARENT.
//
// A list or a tree that disagrees with any of these is unreadable. Slots that hold fewer elements
// than the length says are cut, so a table may keep some where the walk does not look.
#pragma once

#include "abi/walk.h"
#include "event/expr.h"

struct walk {
    enum walk_shape shape;
    struct walk_node node;
    const struct expr *exprs[WALK_EXPR_COUNT];
    bool is_computed; // INDEXED: WALK_START gives the element itself, as for packed bits
};

// For EXPR_SEARCH. The expressions see the container and the variables, and nothing of the hit.
struct search {
    const struct walk *walk;
    uint32_t size; // of the container; 0 if the search gets its one word in place of its address
    // Whether an element is the one. Without a test, the search gives the number of elements.
    const struct expr *test;
    // What the search gives for the first that is, and it fails if there is none. Without a result,
    // it says whether there is one.
    const struct expr *result;
    bool is_ordered; // of a tree: the test is below 0 before that element, 0 at it, and above after
};
