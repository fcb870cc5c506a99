// A typed object of the traced program, and where a probe finds it. What is derived from a value
// lives in the arena given, and is as guessed or as unavailable as the value itself.
#pragma once

#include "types/gaps.h"
#include "types/type.h"

struct value {
    const char *name;
    const struct type *type;
    struct place place;     // PLACE_NONE: unavailable. PLACE_STACK has an address too
    uint64_t missing_bytes; // PLACE_PIECES: a bit for each byte that the compiler dropped
    struct gaps gaps;       // what a caller may not have filled
    struct gaps target_gaps, target_gaps_at_return; // of what a pointer leads to
    const struct value *pointee; // of a pointer that is itself unavailable, or NULL
    bool is_guessed;
    bool may_be_derived;    // a pointer has led to it, so it may be a part of a larger object
    bool has_static_target; // `this` in a constructor or destructor, where the rest is not alive
    uint32_t sibling_count; // the other parameters, with which it shares the room in an event
};

// A scalar of at most 8 bytes, whose bits are the low ones of `bits`.
struct value value_from_bits(struct arena *arena, const struct type *type, const struct expr *bits);
struct value value_at_address(const struct type *type, const struct expr *address);

// A bit for each DWARF register below 64 that finding the value reads.
uint64_t value_registers(const struct value *value);

// The bits of `missing_bytes` that stand for `size` bytes at `offset`.
uint64_t value_byte_mask(uint64_t offset, uint64_t size);

// `size` bytes, at most 8, at `offset` of the object, zero-extended. NULL if they are unavailable.
const struct expr *value_bits(struct arena *arena, const struct value *value, uint64_t offset,
                              uint32_t size);
// NULL unless the object is in memory.
const struct expr *value_address(struct arena *arena, const struct value *value);

// The object of `type` at `offset` within `value`.
struct value value_part(struct arena *arena, const struct value *value, uint64_t offset,
                        const struct type *type);
// A bit-field becomes a whole value of its declared type.
struct value value_member(struct arena *arena, const struct value *value,
                          const struct type_member *member);

// An integer, bool, enum or pointer extended to 64 bits (the low half of a 128-bit one), or a float
// as the bits of a double. NULL for any other type, and if the value is unavailable.
const struct expr *value_number(struct arena *arena, const struct value *value);

// Rewrites an expression that sees its object through EXPR_SELF. NULL if that is unavailable.
const struct expr *value_bind(struct arena *arena, const struct expr *expr,
                              const struct value *self);
// `content`, but unavailable where `condition` is 0, and always if that is NULL.
struct value value_only_if(struct arena *arena, const struct expr *condition, struct value content);

// What a type such as an atomic, a duration or a stack stands for; any other value as it is.
struct value value_unwrap(struct arena *arena, const struct value *value);

// What a pointer, reference, smart pointer or optional holds. False for any other type.
bool value_dereference(struct arena *arena, const struct value *value, struct value *target);

// The elements of an array, a pointer, a string or a container, wherever they lie in a row.
struct elements {
    const struct type *type;
    const struct expr *address; // NULL if they are unavailable, or in registers
    const struct expr *count;   // NULL for a pointer
    bool is_text;               // without a count, or in an array, the text ends at a NUL
    bool is_wide_text;          // of UTF-16 or UTF-32; it has a count
};

bool value_elements(struct arena *arena, const struct value *value, struct elements *elements);
