// The call tree: time and calls for each distinct stack, over all threads.
#pragma once

#include "reader/observer.h"

// Beyond either limit, a call's time counts as its caller's own.
enum { TREE_MAX_NODES = 2000000, TREE_MAX_DEPTH = 1024 };

struct tree_node {
    const struct traced *traced; // NULL in the root
    uint64_t calls, total_ns;
    uint32_t parent, first_child, next_sibling; // indexes; 0, the root's, also means none
    uint32_t next_in_bucket;
};

// A zeroed tree is empty.
struct tree {
    VEC_OF(struct tree_node);
    uint32_t *buckets;
    uint64_t merged_calls; // those beyond the limits
};

// These take the call's `node`.
void tree_open(struct tree *tree, const struct thread *thread, struct call *call,
               const struct event *entry);
void tree_close(struct tree *tree, const struct call *call, const struct ending *ending);

enum tree_order { TREE_BY_TIME, TREE_BY_NAME };

// Links each node to its children, in that order. The root then exists, and has the total time.
void tree_link(struct tree *tree, enum tree_order order);
uint64_t tree_self_ns(const struct tree *tree, const struct tree_node *node);

// A walk over a linked tree, parents first, that starts zeroed. The root's children have depth 1.
struct tree_walk {
    uint32_t index, depth;
};

// Moves to the next node, which is a child of this one only if `descends`. NULL at the end.
const struct tree_node *tree_walk_next(const struct tree *tree, struct tree_walk *walk,
                                       bool descends);

void tree_fini(struct tree *tree);
