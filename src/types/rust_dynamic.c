// What a `dyn Trait` is. DWARF has a variable for each virtual table, which is named after a type
// and a trait: "<app::Circle as app::Shape>::{vtable}".
#include "types/dwarf.h"
#include "types/dynamic.h"
#include "types/rust.h"

#include <string.h>

enum { WORD = 8, COUNTS_BYTES = 2 * WORD, MAX_WRAPPING = 3 };

struct rust_vtable {
    uint64_t address;
    const char *trait; // up to the end of the variable's name
    Dwarf_Die type;
};

// What follows the " as " that is in the outermost brackets, or NULL.
static const char *find_trait(const char *name)
{
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (*at == '<') - (*at == '>' && at > name && at[-1] != '-');
        if (depth == 1 && strncmp(at, " as ", strlen(" as ")) == 0)
            return at + strlen(" as ");
    }
    return NULL;
}

static void add_vtable(struct dynamic_types *types, Dwarf_Die *variable)
{
    const char *name = die_text(variable, DW_AT_name);
    struct rust_vtable vtable = {.trait =
                                     name && strstr(name, ">::{vtable}") ? find_trait(name) : NULL};
    Dwarf_Die table;
    if (!vtable.trait || !die_reference(variable, DW_AT_type, &table) ||
        !die_reference(&table, DW_AT_containing_type, &vtable.type))
        return;
    struct location location =
        locations_read(types->debug_info, variable, type_builtin("size_t"), (struct code_point){0});
    const struct expr *address = location.value.place.address;
    if (!address || address->op != EXPR_ADDRESS)
        return;
    vtable.address = address->value;
    vec_push(&types->rust_vtables, arena_copy(&types->arena, &vtable, 1, sizeof vtable));
}

static int compare_vtables(const void *a, const void *b)
{
    return COMPARE((*(struct rust_vtable *const *)a)->address,
                   (*(struct rust_vtable *const *)b)->address);
}

static void list_vtables(struct dynamic_types *types)
{
    types->has_rust_vtables = true;
    units_load(types->debug_info);
    vec_each (unit, &types->debug_info->units) {
        Dwarf_Die *root = unit_root(*unit);
        if (die_language(root, LANGUAGE_OTHER) != LANGUAGE_RUST)
            continue;
        die_each_child (child, root)
            if (dwarf_tag(child) == DW_TAG_variable)
                add_vtable(types, child);
    }
    vec_sort(&types->rust_vtables, compare_vtables);
}

// The pointer and the virtual table that a reference, a Box, an Rc or an Arc consists of, or NULL.
static const struct type *find_wide_pointer(const struct type *type, bool is_counted)
{
    for (unsigned i = 0; i < MAX_WRAPPING && type_is_record(type); i++) {
        const struct type_body *body = type_body(type);
        if (body->size != 2 * (uint64_t)WORD || !body->member_count || !rust_is_built_in(type))
            return NULL;
        const struct type_member *members = body->members;
        if (rust_is_wide_pointer(type))
            return members[1].offset == WORD ? type : NULL;
        if (!is_counted)
            return NULL;
        type = members[0].type;
    }
    return NULL;
}

// "app::Shape + core::marker::Send)" for "(dyn app::Shape + core::marker::Send)", or NULL.
static const char *trait_of(const struct type *pointer, bool is_counted)
{
    const char *name = type_strip(type_body(pointer)->members[0].type)->target->name;
    if (name && is_counted)
        name = strchr(name, '<') ? strchr(name, '<') + 1 : NULL;
    name = name ? name + (*name == '(') : "";
    return strncmp(name, "dyn ", strlen("dyn ")) == 0 ? name + strlen("dyn ") : NULL;
}

static bool is_same_trait(const char *a, const char *b)
{
    size_t length = strcspn(a, "<> ),");
    return length == strcspn(b, "<> ),") && strncmp(a, b, length) == 0;
}

static const struct type *type_of(struct dynamic_types *types, struct rust_vtable *vtable)
{
    return types_read(types->debug_info, &vtable->type, LANGUAGE_RUST);
}

// The optimiser merges equal tables. This says whether the table is the first of its address, and
// is for that type alone.
static bool is_telling(struct dynamic_types *types, size_t index)
{
    struct rust_vtable **all = types->rust_vtables.items;
    const char *name = type_of(types, all[index])->name;
    if (!name || (index && all[index - 1]->address == all[index]->address))
        return false;
    for (size_t i = index + 1;
         i < types->rust_vtables.count && all[i]->address == all[index]->address; i++)
        if (!type_of(types, all[i])->name || strcmp(type_of(types, all[i])->name, name) != 0)
            return false;
    return true;
}

static struct variant_alternative describe_object(struct dynamic_types *types,
                                                  struct rust_vtable *vtable, bool is_counted)
{
    const struct type *type = type_of(types, vtable);
    uint64_t alignment = type_alignment(type);
    uint64_t offset = !is_counted ? 0 : alignment > COUNTS_BYTES ? alignment : COUNTS_BYTES;
    return (struct variant_alternative){
        type->name, type,
        .address = expr_offset(&types->arena, expr_self(&types->arena, 0, WORD), (int64_t)offset),
        .key = vtable->address, .showing = ALTERNATIVE_TYPED};
}

static const struct variant *describe(struct dynamic_types *types, const struct type *type,
                                      const char *trait, bool is_counted)
{
    struct arena *arena = &types->arena;
    scoped_vec vec(struct variant_alternative) all = {0};
    if (!types->has_rust_vtables)
        list_vtables(types);
    // The program's own types come first, as not all may fit.
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < types->rust_vtables.count && all.count < MAX_DYNAMIC_TYPES; i++) {
            struct rust_vtable *vtable = types->rust_vtables.items[i];
            if (is_same_trait(vtable->trait, trait) &&
                rust_is_built_in(type_of(types, vtable)) == pass && is_telling(types, i))
                vec_push(&all, describe_object(types, vtable, is_counted));
        }
    }
    struct variant variant = {dynamic_file_address(types, expr_self(arena, WORD, WORD)),
                              .count = all.count + 1};
    if (!all.count || !variant.selector)
        return NULL;
    struct type plain = {
        .kind = TYPE_STRUCT, .size = type->size, .body = type_body(type), .is_rust = true};
    vec_push(&all, (struct variant_alternative){"unknown", type_new(arena, plain),
                                                .is_default = true, .showing = ALTERNATIVE_HELD});
    variant.alternatives = arena_copy(arena, all.items, all.count, sizeof *all.items);
    return arena_copy(arena, &variant, 1, sizeof variant);
}

const struct variant *dynamic_rust_types(struct dynamic_types *types, const struct type *type)
{
    static const struct variant none;
    type = type_strip(type);
    bool is_counted =
        rust_is_named(type, "alloc::rc::Rc<") || rust_is_named(type, "alloc::sync::Arc<");
    const struct type *pointer = type->is_rust ? find_wide_pointer(type, is_counted) : NULL;
    const char *trait = pointer ? trait_of(pointer, is_counted) : NULL;
    if (!trait)
        return NULL;
    const struct variant *variant = map_get(&types->variants, (uintptr_t)type);
    if (!variant) {
        variant = describe(types, type, trait, is_counted) ?: &none;
        map_put(&types->variants, (uintptr_t)type, (void *)variant);
    }
    return variant == &none ? NULL : variant;
}
