// The types of Rust that are shown as what they wrap (types/variant.h).
#include "types/rust.h"
#include "types/variant.h"

const struct variant *rust_wrapper_describe(struct arena *arena, const struct type *type)
{
    // What is wrapped is that member, or the same member of that if it has the inner type.
    static const struct {
        const char *prefix, *member, *inner;
    } wrappers[] = {
        {"core::cell::Cell<", "value", "core::cell::UnsafeCell<"},
        {"core::cell::RefCell<", "value", "core::cell::UnsafeCell<"},
        {"core::num::nonzero::NonZero", "__0", "core::num::"},
    };
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        struct type_member outer, inner;
        if (!rust_is_named(type, wrappers[i].prefix) ||
            !type_find_member(type, wrappers[i].member, &outer))
            continue;
        if (!rust_is_named(outer.type, wrappers[i].inner) ||
            !type_find_member(outer.type, wrappers[i].member, &inner))
            inner = (struct type_member){.type = outer.type};
        struct variant_alternative held = {"value", inner.type, outer.offset + inner.offset,
                                           .is_default = true, .showing = ALTERNATIVE_HELD};
        struct variant variant = {expr_constant(arena, 0), arena_copy(arena, &held, 1, sizeof held),
                                  .count = 1};
        return arena_copy(arena, &variant, 1, sizeof variant);
    }
    return NULL;
}

bool rust_wrapper_open(struct arena *arena, const struct value *value, struct value *held)
{
    const struct variant *variant =
        type_strip(value->type)->is_rust ? variant_of(arena, value->type) : NULL;
    for (size_t i = 0; variant && i < variant->count; i++) {
        if (variant_stands_for(&variant->alternatives[i])) {
            *held = variant_value(arena, value, variant, i);
            return true;
        }
    }
    return false;
}
