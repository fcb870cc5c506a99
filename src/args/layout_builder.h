// What the files that build layouts share. Others use args/layout.h.
#pragma once

#include "types/dynamic.h"
#include "types/gaps.h"
#include "types/known.h"

enum {
    MAX_CONTAINER_NESTING = 3,
    // An event holds one alternative, but a trace describes them all, and LTTng has fields for all.
    MAX_DESCRIBED_LAYOUTS = 1024,
    LAYOUTS_PER_BYTE = 8, // of the budget
    VARIABLE_BYTES = 16,  // what a string or a pointer counts as there
};

// How far the object being described is from the value itself.
struct layout_context {
    enum { FOLLOW_ALL, FOLLOW_CONTENTS, FOLLOW_NOTHING } follows;
    unsigned depth, containers;
    uint64_t missing_bytes; // of the object's first 64, with those of `gaps`
    struct gaps gaps, target_gaps;
    bool is_in_union;       // its bytes may belong to another member
    bool is_element;        // of a container, so a smart pointer is followed
    bool is_in_walked;      // within a container that is walked
    bool is_in_derived;     // within one of the classes that an object may be of
    bool has_static_target; // as in struct value
    bool is_first_target;   // behind one pointer, and no more
    bool is_in_rust_enum;   // with no pointer between
};

struct layout_builder {
    struct arena *arena;
    uint32_t max_string;
    int64_t budget;
    size_t kept; // how many layouts it has made
    struct dynamic_types *dynamic_types;
    bool is_frugal; // so much has been described that derived classes are only named, and variants
                    // brief
};

extern const struct layout layout_unavailable;

// The context of the part at `offset`.
struct layout_context layout_inside(struct layout_context context, uint64_t offset);
struct layout_context layout_behind_pointer(struct layout_context context);

// Whether an object of `size` bytes has all that `expr` reads of it.
bool layout_can_read(const struct expr *expr, uint64_t size, struct layout_context context);

// Copies the layout to the arena, and takes `cost` from the budget.
const struct layout *layout_keep(struct layout_builder *builder, struct layout layout, size_t cost);

const struct layout *layout_build(struct layout_builder *builder, const struct type *type,
                                  struct layout_context context);
const struct layout *layout_build_record(struct layout_builder *builder, const struct type *type,
                                         struct layout_context context);
const struct layout *layout_build_pointer(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context);
// Whether a smart pointer is followed here. That may be so where other pointers are not.
bool layout_follows_owner(const struct layout_builder *builder, struct layout_context context);
bool layout_is_worth_following(const struct type *pointer, const struct type *target);
const struct layout *layout_build_array(struct layout_builder *builder, const struct type *element,
                                        uint64_t count, struct layout_context context);
// These two complete a `layout` that says where to look. A sequence's count may be 0, for the usual
// limit. The element of a map is a struct of a key and a value.
const struct layout *layout_build_followed(struct layout_builder *builder,
                                           const struct type *target, struct layout layout,
                                           struct layout_context context);
const struct layout *layout_build_sequence(struct layout_builder *builder,
                                           const struct type *element, bool is_map,
                                           struct layout layout, struct layout_context context);
const struct layout *layout_build_known(struct layout_builder *builder, const struct type *type,
                                        const struct known *known, struct layout_context context);
const struct layout *layout_build_variant(struct layout_builder *builder, const struct type *type,
                                          const struct variant *variant,
                                          struct layout_context context);
// For an object that a pointer leads to.
const struct layout *layout_build_dynamic(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context);
// For a pointer that stays an address in JSON and CTF. NULL unless `target` is polymorphic.
const struct layout *layout_build_annotated(struct layout_builder *builder,
                                            const struct type *target,
                                            struct layout_context context);
// As layout_keep(), for a list or an optional. One of such pointers becomes one of addresses, with
// one of the pointers beside it.
const struct layout *layout_keep_holder(struct layout_builder *builder, struct layout holder,
                                        size_t cost);
// The description by which a type is stored as a variant here, or NULL.
const struct variant *layout_find_variant(struct layout_builder *builder, const struct type *type,
                                          struct layout_context context);
// How many layouts within `layout` describe alternatives.
size_t layout_count_described(const struct layout *layout, bool is_in_variant);
