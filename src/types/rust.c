#include "types/rust.h"

#include <string.h>

bool rust_is_named(const struct type *type, const char *prefix)
{
    type = type_strip(type);
    return type->is_rust && type->name && strncmp(type->name, prefix, strlen(prefix)) == 0;
}

bool rust_is_tuple(const struct type *type)
{
    type = type_strip(type);
    if (!type->is_rust || type->kind != TYPE_STRUCT)
        return false;
    const struct type_body *body = type_body(type);
    return body->member_count && body->members[0].name && strcmp(body->members[0].name, "__0") == 0;
}

bool rust_is_uninhabited(const struct type *type)
{
    type = type_strip(type);
    if (type->kind == TYPE_ARRAY)
        return type->count && rust_is_uninhabited(type->target);
    if (type->kind == TYPE_ENUM)
        return !type->count && !type->size;
    return type_is_record(type) ? type_body(type)->is_uninhabited : rust_is_named(type, "!");
}

static const char *const owners[] = {"alloc::boxed::Box<", "alloc::rc::Rc<", "alloc::sync::Arc<"};

bool rust_is_box(const struct type *type)
{
    return rust_is_named(type, owners[0]);
}

bool rust_is_owner(const struct type *type)
{
    if (!rust_is_named(type, ""))
        return false;
    const char *name = type_strip(type)->name;
    name += rust_is_named(type, RUST_OPTION) ? strlen(RUST_OPTION) : 0;
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        if (strncmp(name, owners[i], strlen(owners[i])) == 0)
            return true;
    return false;
}

bool rust_is_wide_pointer(const struct type *type)
{
    if (!type_strip(type)->is_rust || !type_is_record(type))
        return false;
    const struct type_body *body = type_body(type);
    return body->member_count == 2 && body->members[1].name &&
           strcmp(body->members[1].name, "vtable") == 0 &&
           rust_is_named(body->members[1].type, "&[usize;") &&
           type_is_pointer(body->members[0].type);
}

bool rust_is_function_pointer(const struct type *type)
{
    type = type_strip(type);
    return type->is_rust && type->kind == TYPE_POINTER &&
           type_strip(type->target)->kind == TYPE_FUNCTION;
}

bool rust_is_built_in(const struct type *type)
{
    static const char *const starts[] = {"core::", "alloc::", "std::", "(", "&", "*"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (rust_is_named(type, starts[i]))
            return true;
    // Closures and async functions have names such as "app::run::{closure_env#0}<u8>".
    const char *name = type_strip(type)->name;
    return name && name[strcspn(name, "<{")] == '{';
}

const struct type *rust_unit(struct arena *arena, const char *name)
{
    return type_new(arena, (struct type){.kind = TYPE_VOID, .name = name, .is_rust = true});
}
