// The types of Rust that are shown as what they wrap (types/variant.h).
#include "types/rust.h"
#include "types/variant.h"

#include <string.h>

// An io::Error packs an enum into one word. The low two bits say which variant, and the word is
// else a pointer, or has a number in its upper half. The type of a marker names the enum.
static const struct variant *describe_io_error(struct arena *arena, const struct type *type)
{
    enum { WORD = 8, TAG_MASK = 3, POINTER_TAGS = 2 };
    static const char *const by_tag[] = {"SimpleMessage", "Custom", "Os", "Simple"};
    struct type_member packed, marker;
    if (type_size(type) != WORD || !type_find_member(type, "repr", &packed) ||
        !rust_is_named(packed.type, "std::io::error::repr_bitpacked::") ||
        !type_find_member(packed.type, "__1", &marker) || !type_body(marker.type)->argument_count)
        return NULL;
    const struct variant *data = type_body(type_body(marker.type)->arguments[0].type)->variant;
    struct variant_alternative *all = arena_alloc(arena, COUNT_OF(by_tag), sizeof *all);
    const struct expr *word = expr_self(arena, 0, WORD);
    for (size_t tag = 0; tag < COUNT_OF(by_tag); tag++) {
        const struct type *held = NULL;
        for (size_t i = 0; data && i < data->count; i++)
            held =
                strcmp(data->alternatives[i].name, by_tag[tag]) ? held : data->alternatives[i].type;
        if (!held || type_is_pointer(held) != (tag < POINTER_TAGS))
            return NULL;
        all[tag] = (struct variant_alternative){by_tag[tag], held, WORD / 2, .key = tag,
                                                .showing = ALTERNATIVE_WRAPPED};
        if (tag < POINTER_TAGS)
            all[tag] =
                (struct variant_alternative){by_tag[tag], type_strip(held)->target,
                                             .address = expr_offset(arena, word, -(int64_t)tag),
                                             .key = tag, .showing = ALTERNATIVE_RECORD};
    }
    struct variant variant = {expr_binary(arena, EXPR_AND, word, expr_constant(arena, TAG_MASK)),
                              all, .count = COUNT_OF(by_tag)};
    return arena_copy(arena, &variant, 1, sizeof variant);
}

// Steps through the types that only tell the compiler something about their one member.
static struct type_member unwrapped(struct type_member member)
{
    enum { MAX_LAYERS = 2 };
    static const char *const layers[] = {
        "core::cell::UnsafeCell<", "core::num::niche_types::", "core::num::nonzero::private::",
        "core::sync::atomic::private::"};
    for (unsigned depth = 0; depth < MAX_LAYERS; depth++) {
        bool is_layer = false;
        for (size_t i = 0; i < COUNT_OF(layers); i++)
            is_layer |= rust_is_named(member.type, layers[i]);
        if (!is_layer || !type_is_record(member.type) || type_body(member.type)->member_count != 1)
            break;
        const struct type_member *inner = type_body(member.type)->members;
        member.offset += inner->offset;
        member.type = inner->type;
    }
    return member;
}

const struct variant *rust_wrapper_describe(struct arena *arena, const struct type *type)
{
    static const struct {
        const char *prefix, *member;
    } wrappers[] = {
        {"core::cell::Cell<", "value"},
        {"core::cell::RefCell<", "value"},
        {"core::num::nonzero::NonZero", "__0"},
        {"core::num::niche_types::Nanoseconds", "__0"},
        {"core::sync::atomic::Atomic", "v"},
        {"core::time::Nanoseconds", "__0"},
        {"std::sync::mutex::Mutex<", "data"},
        {"std::sync::poison::mutex::Mutex<", "data"},
        {"std::sync::poison::rwlock::RwLock<", "data"},
        {"std::sync::rwlock::RwLock<", "data"},
    };
    if (rust_is_named(type, "std::io::error::Error"))
        return describe_io_error(arena, type);
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        struct type_member member;
        if (!rust_is_named(type, wrappers[i].prefix) ||
            !type_find_member(type, wrappers[i].member, &member))
            continue;
        member = unwrapped(member);
        struct variant_alternative held = {"value", member.type, member.offset, .is_default = true,
                                           .showing = ALTERNATIVE_HELD};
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
