// Types from the nodes of libiberty's tree of a mangled name.
#pragma once

#include "base/vec.h"
#include "types/libiberty.h"
#include "types/type.h"

typedef struct demangle_component node;

#define NODE(kind) DEMANGLE_COMPONENT_##kind

static inline node *left(const node *parent)
{
    return parent->u.s_binary.left;
}

static inline node *right(const node *parent)
{
    return parent->u.s_binary.right;
}

struct tree_reader {
    struct arena *arena;
    node *arguments; // those of the function template, which the types may refer to
    unsigned depth;
};

struct type_list {
    VEC_OF(const struct type *);
    bool is_variadic;
    bool is_broken; // the number of parameters is in doubt
};

// NULL if libiberty can't print it.
const char *tree_text(const struct tree_reader *reader, node *tree);
const struct type *tree_type(struct tree_reader *reader, node *tree);
// Expands the packs in a list of parameters.
void tree_parameters(struct tree_reader *reader, node *list, struct type_list *types);
