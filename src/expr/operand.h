// Checks the types in a parsed expression and turns it into what a probe evaluates. This is the
// inside of expr/compile.h: operand.c finds objects, access.c and containers.c look into them, and
// operators.c calculates with them. They call each other, as an operand may hold operators.
#pragma once

#include "expr/conditions.h"
#include "expr/saved.h"
#include "expr/scope.h"

enum operand_kind {
    OPERAND_OBJECT,  // `value`
    OPERAND_NUMBER,  // `number`, of the type `value.type`; a float is the bits of a double
    OPERAND_SLICE,   // `slice`
    OPERAND_LITERAL, // the node's string
    OPERAND_PROCNAME,
};

struct expr_operand {
    enum operand_kind kind;
    const struct node *node;
    struct value value;
    const struct expr *number;
    struct elements slice;
};

struct compilation {
    const struct scope *scope;
    struct arena *arena;
    const struct expr_source *source;
    const struct expressions *fields; // that may be named, or NULL
    const struct node *parent;        // of the operand that is being compiled, for expr/registers.h
    bool is_at_return;
    bool is_filter;
    bool is_guessed; // something guessed was used
};

// `hint` is the type that the result is compared with, or NULL.
MUST_USE struct error *operand_compile(struct compilation *compilation, const struct node *node,
                                       const struct type *hint, struct expr_operand *operand);

// Turns an object into OPERAND_NUMBER, or says why it is none.
MUST_USE struct error *operand_to_number(struct compilation *compilation,
                                         struct expr_operand *operand);
MUST_USE struct error *operand_to_integer(struct compilation *compilation,
                                          struct expr_operand *operand);
// As operand_to_number(), but it takes the low half of a wider integer.
MUST_USE struct error *operand_load(struct compilation *compilation, struct expr_operand *operand);
// To the type that the node names.
MUST_USE struct error *operand_cast(struct compilation *compilation, const struct node *node,
                                    struct expr_operand *operand);
// Replaces an object that stands for what it holds, such as an atomic, with that.
void operand_unwrap(struct compilation *compilation, struct expr_operand *operand);
struct value operand_to_value(struct compilation *compilation, const struct expr_operand *operand);
void operand_set_number(struct expr_operand *operand, const char *type, const struct expr *number);
void operand_set_object(struct compilation *compilation, struct expr_operand *operand,
                        struct value value);
bool operand_is_typed(const struct expr_operand *operand);
bool operand_is_kind(const struct expr_operand *operand, enum type_kind kind);
bool operand_is_float(const struct expr_operand *operand);

// "'req' is a struct request *, " and then `complaint`.
MUST_USE NEVER_NULL struct error *operand_error(const struct compilation *compilation,
                                                const struct expr_operand *operand,
                                                const char *complaint);

// An expression that fails as unavailable.
const struct expr *operand_unavailable(struct arena *arena);
// Puts that in an `expr` that is NULL, which in a filter is an error.
MUST_USE struct error *operand_fill_dropped(const struct compilation *compilation,
                                            const struct node *node, const struct expr **expr);

// For the nodes that work on the object of their first operand.
MUST_USE struct error *access_compile(struct compilation *compilation, const struct node *node,
                                      struct expr_operand *operand);
MUST_USE struct error *access_take_address(struct compilation *compilation,
                                           struct expr_operand *operand);

// For unary `+ - ! ~`, binary operators and chains.
MUST_USE struct error *operators_compile(struct compilation *compilation, const struct node *node,
                                         struct expr_operand *operand);
// Not 0 where the operand is true, as C has it.
MUST_USE struct error *operators_condition(struct compilation *compilation, const struct node *node,
                                           const struct expr **condition);
const struct expr *operators_to_float(struct arena *arena, const struct expr_operand *number);
// Whether `text` matches the pattern of a literal.
MUST_USE struct error *operators_match(struct compilation *compilation, struct expr_operand *text,
                                       const char *pattern, const struct expr **match);
// Returns the length of the text before the first wildcard, which it puts in `plain`.
size_t operators_unquote(const char *pattern, struct strbuf *plain, const char **rest);

// Whether it is a tuple, or a container whose elements do not lie in a row.
bool containers_can_index(struct compilation *compilation, const struct expr_operand *operand);
MUST_USE struct error *containers_index(struct compilation *compilation, const struct node *index,
                                        const struct expr_operand *operand, struct value *found);
// What a smart pointer or a std::function is as a plain pointer. False for any other type.
bool containers_find_pointer(struct arena *arena, const struct value *holder,
                             struct value *pointer);
// The result has no type if the operand has no method of the node's name.
MUST_USE struct error *containers_call(struct compilation *compilation, const struct node *node,
                                       const struct expr_operand *operand, struct value *result);
