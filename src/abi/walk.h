// How the agent finds the elements of a container that does not keep them in a row.
//
// A walk is data: one of a few shapes, the offsets of a node's links, and expressions that see the
// container through EXPR_SELF. event/walk.h says what each expression means for each shape.
#pragma once

#include <stdint.h>

enum walk_shape {
    WALK_LIST,    // nodes, each with a link to the next
    WALK_TREE,    // a binary tree whose nodes know their parents, in order
    WALK_INDEXED, // numbered slots, whose places an expression gives: chunks, rings, hash tables
    WALK_BTREE,   // a B-tree whose nodes know their parents, in order
};

enum walk_expr {
    WALK_START,
    WALK_END,
    WALK_EDGE,
    WALK_LENGTH,
    WALK_IS_SOUND,
    WALK_SLOTS,
    WALK_IS_USED,
    WALK_VALUE,
    WALK_KEY,
    WALK_CHILD,
    WALK_PARENT,
    WALK_PLACE,
    WALK_EXPR_COUNT,
};

// What EXPR_WALKED gives.
enum walk_variable {
    WALKED_INDEX,   // the number of the slot
    WALKED_ELEMENT, // in a search: the address of the element
    WALKED_COUNT,   // how many elements came before
    WALKED_NODE,    // in a B-tree: the address of the node
    WALKED_KEY,     // in a search: what is sought
};

// The offsets of a node's parts. The links lie in its first WALK_LINK_BYTES.
struct walk_node {
    uint8_t next; // in a tree, the right child
    uint8_t back; // in a tree, the parent
    uint8_t left;
    uint8_t has_back;
    uint32_t element;
};
_Static_assert(sizeof(struct walk_node) == 8, "shared layout");

enum {
    WALK_LINK_BYTES = 64,
    WALK_MOST_STEPS = 8192, // the nodes and slots of one container, with those that it holds
    WALK_MOST_PAYLOAD_STEPS = 4 * WALK_MOST_STEPS,
    WALK_CACHE_BYTES = 2240, // see fetch_go_eager()
};
