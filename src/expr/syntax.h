// Parses the language of --filter and --field. It is LTTng's filter language, in which the bitwise
// operators bind tighter than comparisons, together with what a debugger adds: arithmetic, `->`,
// `*`, `&`, casts and slices. Parsing needs no types, so it happens before any program is opened.
#pragma once

#include "base/vec.h"
#include "expr/lexer.h"

enum { MAX_EXPRESSION_BYTES = 1 << 16, MAX_EXPRESSION_NESTING = 100 };

enum node_kind {
    NODE_INTEGER,
    NODE_FLOAT,
    NODE_STRING,
    NODE_NAME,
    NODE_ARGUMENT, // $argN: `number`
    NODE_RESULT,
    NODE_FAILED,
    NODE_CONTEXT, // $ctx.NAME and $errno: `number` is an `enum context_kind`
    NODE_PROCNAME,
    NODE_UNARY,  // `text` is the sign
    NODE_BINARY, // the same
    NODE_ALL,    // && over all operands
    NODE_ANY,
    NODE_MEMBER, // `text` of a, after `.` or `->`; `number` is 1 for a call, with any argument b
    NODE_INDEX,  // a[b]
    NODE_SLICE,  // a[b:c]
    NODE_CAST,   // to the type `text` with `number` stars
};

// What containers and the like answer to, under the names that their libraries use.
enum method {
    METHOD_NONE,
    METHOD_SIZE,
    METHOD_EMPTY,
    METHOD_CONTAINS,
    METHOD_HELD,
    // Members often have the names of the rest, so they need their parentheses.
    METHOD_AT,
    METHOD_FRONT,
    METHOD_INDEX,
    METHOD_GET,
    METHOD_HAS_VALUE,
    METHOD_VALUE,
};

struct node {
    enum node_kind kind;
    size_t at; // the byte that an error points to
    const char *text;
    uint64_t number;
    const struct node *const *operands;
    size_t operand_count;
    unsigned depth;
};

struct expression {
    const char *name; // of a field
    struct expr_source source;
    const struct node *root;
    bool is_at_return; // a --return-field
};

struct expressions {
    VEC_OF(const struct expression *);
};

// These borrow `text`.
MUST_USE struct error *syntax_parse_key(struct arena *arena, const char *text,
                                        struct expression *expression);
MUST_USE struct error *syntax_parse_filter(struct arena *arena, const char *text,
                                           struct expression *expression);
// "NAME=EXPR". A plain path such as `req->len` may go without a name, and is then "req_len".
MUST_USE struct error *syntax_parse_field(struct arena *arena, const char *text,
                                          struct expression *expression);

// The same, for a field that is read at the return whatever it uses.
MUST_USE struct error *syntax_parse_return_field(struct arena *arena, const char *text,
                                                 struct expression *expression);

// The filter that --failed stands for.
#define FAILED_FILTER "$failed"

// The first of that name, or NULL. `fields` may be NULL.
const struct expression *syntax_find_field(const struct expressions *fields, const char *name);

// Whether `$retval`, `$errno` or `$failed` occurs in the node. Only a scope can tell what a plain
// name, such as `retval`, stands for.
bool syntax_reads_result(const struct node *node);
// The same for the text of a filter. False if it does not parse.
bool syntax_filter_reads_result(const char *text);

enum method syntax_find_method(const char *name);

// The length of the C identifier that `text` starts with.
size_t syntax_name_length(const char *text);
