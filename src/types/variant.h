// A type whose object is one of several things: a std::variant, a Rust enum, a Go interface, a
// class that others derive from. args/ stores it as a LAYOUT_VARIANT, and expr/ looks into it,
// both by this description.
//
// The *selector* gives a number for an object. The object holds the alternative that has this
// number as its key, or else the default. With no default, such a value is unavailable.
//
// A reader of types describes a struct by setting `variant` in its body. Rust's
// `enum Reply { Done, Code(u8), Moved { to: u32 } }` has the selector variant_tag(arena, 0, 1), and
//
//     {"Done", .key = 0, .showing = ALTERNATIVE_NAME},
//     {"Code", u8, .offset = 1, .key = 1, .showing = ALTERNATIVE_WRAPPED},
//     {"Moved", moved, .key = 2, .showing = ALTERNATIVE_RECORD},
//
// The struct's real members stay in its body, for the calling convention and for expressions.
#pragma once

#include "types/value.h"

struct variant_alternative {
    const char *name;        // as shown, and as an expression names it
    const struct type *type; // NULL if it has no data
    uint64_t offset;         // of its value within the object
    // If set, the value is at this address instead, as what a Go interface has boxed. It sees the
    // object through EXPR_SELF. Where pointers are not followed, only the name is stored.
    const struct expr *address;
    uint64_t key;
    bool is_default; // it has no key; at most one is
    enum alternative_showing showing;
};

struct variant {
    const struct expr *selector; // sees the object through EXPR_SELF
    // Only MAX_ALTERNATIVES are stored, and the default only if that is all of them. Once the
    // description of a field has grown large, the later ones are cut down to their names.
    const struct variant_alternative *alternatives;
    size_t count;
    // The same with fewer alternatives, for where there is little room; or NULL. The default of
    // such a variant comes early, and must suit the objects of any later alternative.
    const struct variant *brief;
};

// The description of any type that has one; else NULL.
const struct variant *variant_of(struct arena *arena, const struct type *type);

// A selector that reads a tag of 1, 2, 4, 8 or 16 bytes. Keys are zero-extended. A tag that needs
// more than 64 bits gives UINT64_MAX, so a tag of 16 bytes must not have that as a key.
const struct expr *variant_tag(struct arena *arena, uint64_t offset, uint32_t size);

// A selector for keys that are addresses in the probed object's file, wherever that is loaded.
// `pointer` is one in the process, such as that to a virtual table. A null one gives the key 0.
const struct expr *variant_file_address(struct arena *arena, const struct expr *pointer);

// 1 while `value` holds that alternative, and else 0. NULL if that is unavailable.
const struct expr *variant_is_held(struct arena *arena, const struct value *value,
                                   const struct variant *variant, size_t index);
// Its scope and its template's arguments may be left out.
bool variant_is_named(struct arena *arena, const struct variant_alternative *alternative,
                      const char *name);

// Whether a comparison with the variant is one with that alternative's value.
static inline bool variant_stands_for(const struct variant_alternative *alternative)
{
    return alternative->showing == ALTERNATIVE_HELD || alternative->showing == ALTERNATIVE_TYPED ||
           alternative->showing == ALTERNATIVE_PRESENT;
}

// What `value` holds as that alternative: unavailable while it holds another. One that has no data
// is a bool, which says whether it is held.
struct value variant_value(struct arena *arena, const struct value *value,
                           const struct variant *variant, size_t index);

// Finds the alternative `name` of a variant, or else that member of its alternatives. False if
// `value` is no variant, or has neither.
bool variant_find(struct arena *arena, const struct value *value, const char *name,
                  struct value *found);
// The same by another description, which may be NULL, such as that of the derived classes.
bool variant_find_in(struct arena *arena, const struct value *value, const struct variant *variant,
                     const char *name, struct value *found);
// The number that a variant holds, whichever alternative that is. False if it can hold none.
bool variant_find_number(struct arena *arena, const struct value *value, struct value *found);

#define STD_VARIANT_VALUELESS "valueless" // the name of its last alternative

// That of a std::variant; NULL for any other type, and for an instance whose layout is not known.
const struct variant *std_variant_describe(struct arena *arena, const struct type *type);

// That of a Rust type that is shown as what it wraps, such as a Cell, which is its one alternative;
// or as the enum that it packs, as an io::Error.
const struct variant *rust_wrapper_describe(struct arena *arena, const struct type *type);
// What such a type or an Option holds. False for any other type.
bool rust_wrapper_open(struct arena *arena, const struct value *value, struct value *held);
