// Expressions that a probe evaluates: where a value is, how long it is, and filters. The meaning of
// each operation is in abi/value.h. Nodes never change once made, so trees may share them.
#pragma once

#include "abi/value.h"
#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

struct expr {
    enum expr_op op;
    uint32_t size;
    uint64_t value;
    const char *pattern;
    const struct search *search; // see event/walk.h
    const struct expr *a, *b, *c;
};

const struct expr *expr_new(struct arena *arena, struct expr node);
const struct expr *expr_constant(struct arena *arena, uint64_t value);
const struct expr *expr_register(struct arena *arena, unsigned dwarf_register);
const struct expr *expr_self(struct arena *arena, uint64_t offset, uint32_t size);
const struct expr *expr_load(struct arena *arena, const struct expr *address, uint32_t size);
const struct expr *expr_unary(struct arena *arena, enum expr_op op, const struct expr *a);
const struct expr *expr_binary(struct arena *arena, enum expr_op op, const struct expr *a,
                               const struct expr *b);
const struct expr *expr_select(struct arena *arena, const struct expr *condition,
                               const struct expr *if_true, const struct expr *if_false);
// `a`, but unavailable where `condition` is 0.
const struct expr *expr_only_if(struct arena *arena, const struct expr *condition,
                                const struct expr *a);
// `a` plus a constant.
const struct expr *expr_offset(struct arena *arena, const struct expr *a, int64_t offset);
// The low `bits` bits of `a`, as a 64-bit number.
const struct expr *expr_extend(struct arena *arena, const struct expr *a, unsigned bits,
                               bool is_signed);

// These accept NULL.
bool expr_contains(const struct expr *expr, enum expr_op op);
bool expr_can_fail(const struct expr *expr);
unsigned expr_depth(const struct expr *expr);
