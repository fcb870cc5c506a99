#include "views/tree.h"

#include <string.h>

enum { BUCKET_BITS = 20 };

#define MERGED UINT32_MAX

static void ensure_root(struct tree *tree)
{
    if (tree->count)
        return;
    vec_push(tree, (struct tree_node){0});
    tree->buckets = xcalloc(1 << BUCKET_BITS, sizeof *tree->buckets);
}

static uint32_t child_of(struct tree *tree, uint32_t parent, const struct traced *traced)
{
    const uint32_t golden = 0x9e3779b9;
    uint32_t *bucket =
        &tree->buckets[((parent * golden + traced->index) * golden) >> (32 - BUCKET_BITS)];
    for (uint32_t at = *bucket; at; at = tree->items[at].next_in_bucket)
        if (tree->items[at].parent == parent && tree->items[at].traced == traced)
            return at;
    if (tree->count >= TREE_MAX_NODES && parent)
        return MERGED;
    vec_push(tree,
             (struct tree_node){.traced = traced, .parent = parent, .next_in_bucket = *bucket});
    return *bucket = (uint32_t)tree->count - 1;
}

void tree_open(struct tree *tree, const struct thread *thread, struct call *call,
               const struct event *entry)
{
    ensure_root(tree);
    size_t depth = call_depth(thread, call);
    uint32_t parent = depth ? call[-1].node : 0;
    bool is_beyond = parent == MERGED || depth >= TREE_MAX_DEPTH;
    call->node = is_beyond ? MERGED : child_of(tree, parent, call->class->traced);
    if (entry && call->node == MERGED)
        tree->merged_calls++;
    else if (entry)
        tree->items[call->node].calls++;
}

void tree_close(struct tree *tree, const struct call *call, const struct ending *ending)
{
    if (call->node != MERGED)
        tree->items[call->node].total_ns += call_slice_ns(call, ending);
}

static int compare_by_name(const void *left, const void *right, void *context)
{
    const struct tree_node *nodes = context;
    const struct traced *a = nodes[*(const uint32_t *)left].traced;
    const struct traced *b = nodes[*(const uint32_t *)right].traced;
    int order = a == b ? 0 : strcmp(traced_label(a), traced_label(b));
    return order ? order : COMPARE(a->index, b->index);
}

static int compare_by_time(const void *left, const void *right, void *context)
{
    const struct tree_node *nodes = context;
    int order =
        COMPARE(nodes[*(const uint32_t *)right].total_ns, nodes[*(const uint32_t *)left].total_ns);
    return order ? order : compare_by_name(left, right, context);
}

void tree_link(struct tree *tree, enum tree_order order)
{
    ensure_root(tree);
    scoped_free uint32_t *sorted = xcalloc(tree->count, sizeof *sorted);
    for (uint32_t i = 0; i < tree->count; i++)
        sorted[i] = i;
    qsort_r(sorted + 1, tree->count - 1, sizeof *sorted,
            order == TREE_BY_TIME ? compare_by_time : compare_by_name, tree->items);
    for (size_t i = tree->count - 1; i; i--) {
        struct tree_node *node = &tree->items[sorted[i]], *parent = &tree->items[node->parent];
        node->next_sibling = parent->first_child;
        parent->first_child = sorted[i];
        if (!node->parent)
            parent->total_ns += node->total_ns;
    }
}

uint64_t tree_self_ns(const struct tree *tree, const struct tree_node *node)
{
    uint64_t children_ns = 0;
    for (uint32_t at = node->first_child; at; at = tree->items[at].next_sibling)
        children_ns += tree->items[at].total_ns;
    return elapsed_ns(children_ns, node->total_ns);
}

const struct tree_node *tree_walk_next(const struct tree *tree, struct tree_walk *walk,
                                       bool descends)
{
    const struct tree_node *node = &tree->items[walk->index];
    if (descends && node->first_child) {
        walk->index = node->first_child;
        walk->depth++;
        return &tree->items[walk->index];
    }
    for (; walk->depth && !node->next_sibling; walk->depth--)
        node = &tree->items[node->parent];
    walk->index = node->next_sibling;
    return walk->depth ? &tree->items[walk->index] : NULL;
}

void tree_fini(struct tree *tree)
{
    vec_fini(tree);
    free(take(tree->buckets));
}
