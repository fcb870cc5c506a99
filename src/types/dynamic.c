#include "types/dynamic.h"

#include "types/exceptions.h"
#include "types/spelling.h"

#include <string.h>

enum {
    WORD = 8,
    MAX_BASES = 256,      // that are looked at in one class, with those of its bases
    MAX_CANDIDATES = 768, // whose DWARF is read for one base
    BUILD_ID_AT = 16,     // in its note
};

void dynamic_types_fini(struct dynamic_types *types)
{
    if (types->vtables)
        vtables_free(types->vtables);
    map_fini(&types->variants);
    vec_fini(&types->callees);
    vec_fini(&types->rust_vtables);
    arena_fini(&types->arena);
}

const struct expr *dynamic_file_address(struct dynamic_types *types, const struct expr *pointer)
{
    struct arena *arena = &types->arena;
    if (types->addressing != ADDRESSING_CHECKED)
        return types->addressing == ADDRESSING_SURE ? variant_file_address(arena, pointer) : NULL;
    const struct region *note = image_find_region(types->image, ".note.gnu.build-id");
    uint64_t id;
    if (!note || note->size < BUILD_ID_AT + sizeof id)
        return NULL;
    memcpy(&id, note->bytes + BUILD_ID_AT, sizeof id);
    struct expr where = {.op = EXPR_ADDRESS, .value = note->address + BUILD_ID_AT};
    const struct expr *is_same =
        expr_binary(arena, EXPR_EQUAL, expr_load(arena, expr_new(arena, where), WORD),
                    expr_constant(arena, id));
    return expr_select(arena, is_same, variant_file_address(arena, pointer),
                       expr_constant(arena, UINT64_MAX));
}

// The pointer to the std::type_info is just before where the object's own points, and the name is
// that one's second word.
const struct expr *dynamic_type_name(struct arena *arena)
{
    const struct expr *type_info =
        expr_load(arena, expr_offset(arena, expr_self(arena, 0, WORD), -WORD), WORD);
    return expr_load(arena, expr_offset(arena, type_info, WORD), WORD);
}

// Whether the class or one of its bases has a virtual base or, if that counts, a table's pointer.
static bool has_virtual(const struct type *class, bool counts_functions, unsigned *left)
{
    const struct type_body *body = type_body(class);
    for (size_t i = 0; i < body->member_count && *left; i++) {
        const struct type_member *member = &body->members[i];
        if (member->is_virtual_base || (counts_functions && member->is_artificial && member->name))
            return true;
        if (member->is_base && --*left && has_virtual(member->type, counts_functions, left))
            return true;
    }
    return false;
}

static bool has_virtual_bases(const struct type *class)
{
    return has_virtual(class, false, &(unsigned){MAX_BASES});
}

// A complete object of one class, whose virtual bases are being given their places.
struct completion {
    struct dynamic_types *types;
    const struct vtable *vtable;
    vec(struct type_member) virtual_bases;
    unsigned left;
};

static const struct type *with_members(struct arena *arena, const struct type *class,
                                       const struct type_member *members, size_t count)
{
    struct type_body body = *type_body(class);
    body.members = arena_copy(arena, members, count, sizeof *members);
    body.member_count = count;
    return type_new(arena, (struct type){.kind = TYPE_STRUCT,
                                         .name = type_strip(class)->name,
                                         .size = body.size,
                                         .body = arena_copy(arena, &body, 1, sizeof body)});
}

static bool is_same_class(const struct type *a, const struct type *b)
{
    a = type_strip(a);
    b = type_strip(b);
    bool may_be_as_large =
        type_size(a) == type_size(b) || !type_is_complete(a) || !type_is_complete(b);
    return a == b || (a->name && b->name && may_be_as_large &&
                      spelling_fingerprint(a->name) == spelling_fingerprint(b->name));
}

static const struct type *take_virtual_bases(struct completion *completion,
                                             const struct type *class, uint64_t offset);

// `base` is one of the class at `offset`, whose table says where it is.
static bool place_virtual_base(struct completion *completion, const struct type_member *base,
                               uint64_t offset)
{
    struct vtables *vtables = completion->types->vtables;
    const struct vtable *vtable = completion->vtable;
    uint64_t point = vtables_address_point(vtables, vtable, offset, true), distance;
    if (!vtables_read_offset(vtables, vtable, point, base->vtable_distance, &distance) ||
        offset + distance >= type_size(vtable->class))
        return false;
    vec_each (placed, &completion->virtual_bases)
        if (placed->offset == offset + distance && is_same_class(placed->type, base->type))
            return true;
    struct type_member placed = {.type =
                                     take_virtual_bases(completion, base->type, offset + distance),
                                 .offset = offset + distance,
                                 .is_base = true};
    vec_push(&completion->virtual_bases, placed);
    return true;
}

// The class at `offset`, less those of its virtual bases that have found their places.
static const struct type *take_virtual_bases(struct completion *completion,
                                             const struct type *class, uint64_t offset)
{
    if (!completion->left || !has_virtual_bases(class))
        return class;
    completion->left--;
    const struct type_body *body = type_body(class);
    scoped_vec vec(struct type_member) kept = {0};
    for (size_t i = 0; i < body->member_count; i++) {
        struct type_member member = body->members[i];
        if (member.is_virtual_base && place_virtual_base(completion, &member, offset))
            continue;
        if (member.is_base && !member.is_virtual_base)
            member.type = take_virtual_bases(completion, member.type, offset + member.offset);
        vec_push(&kept, member);
    }
    return with_members(&completion->types->arena, class, kept.items, kept.count);
}

// The class with definitions for the standard exceptions among its bases.
static const struct type *define_exceptions(struct arena *arena, const struct type *class,
                                            unsigned *left)
{
    const struct type_body *body = type_body(class);
    if (!body->is_complete)
        return exceptions_define(arena, type_strip(class)->name) ?: class;
    struct type_member *members = NULL;
    for (size_t i = 0; i < body->member_count && *left; i++) {
        const struct type *base = body->members[i].type;
        if (body->members[i].is_base && --*left)
            base = define_exceptions(arena, base, left);
        if (base == body->members[i].type || body->members[i].offset + type_size(base) > body->size)
            continue;
        if (!members)
            members = arena_copy(arena, body->members, body->member_count, sizeof *members);
        members[i].type = base;
    }
    return members ? with_members(arena, class, members, body->member_count) : class;
}

static const struct type *complete(struct dynamic_types *types, const struct vtable *vtable)
{
    struct completion completion = {types, vtable, .left = MAX_BASES};
    const struct type *class = take_virtual_bases(
        &completion, define_exceptions(&types->arena, vtable->class, &(unsigned){MAX_BASES}), 0);
    if (!completion.virtual_bases.count)
        return class;
    scoped_vec vec(struct type_member) all = {0};
    for (size_t i = 0; i < type_body(class)->member_count; i++)
        vec_push(&all, type_body(class)->members[i]);
    vec_each (base, &completion.virtual_bases)
        vec_push(&all, *base);
    vec_fini(&completion.virtual_bases);
    return with_members(&types->arena, class, all.items, all.count);
}

struct base_search {
    const struct type *base;
    vec(uint64_t) offsets;
    unsigned left;
};

static void find_base(struct base_search *search, const struct type *class, uint64_t offset)
{
    if (is_same_class(class, search->base)) {
        vec_push(&search->offsets, offset);
        return;
    }
    const struct type_body *body = type_body(class);
    for (size_t i = 0; i < body->member_count && search->left; i++) {
        const struct type_member *member = &body->members[i];
        if (member->is_base && !member->is_virtual_base && --search->left)
            find_base(search, member->type, offset + member->offset);
    }
}

struct alternatives {
    VEC_OF(struct variant_alternative);
};

// A class that has the base twice is two alternatives.
static void add_class(struct dynamic_types *types, const struct type *base, struct vtable *vtable,
                      struct alternatives *all)
{
    if (!vtables_class(types->vtables, vtable))
        return;
    struct arena *arena = &types->arena;
    bool is_virtual = has_virtual_bases(vtable->class);
    const struct type *class = complete(types, vtable);
    struct base_search search = {base, .left = MAX_BASES};
    find_base(&search, class, 0);
    vec_each (offset, &search.offsets) {
        struct variant_alternative one = {
            vtable->name, class, *offset,
            .key = vtables_address_point(types->vtables, vtable, *offset, is_virtual),
            .showing = ALTERNATIVE_TYPED};
        // The object may end before the base's own size does, if that has virtual bases.
        if (is_virtual || class != vtable->class || !is_same_class(class, base))
            one.address =
                expr_offset(arena, expr_unary(arena, EXPR_SELF_ADDRESS, NULL), -(int64_t)*offset);
        if (one.key && all->count < MAX_DYNAMIC_TYPES)
            vec_push(all, one);
    }
    vec_fini(&search.offsets);
}

static struct vtables *vtables_of(struct dynamic_types *types)
{
    if (!types->vtables)
        types->vtables = vtables_new(types->image, types->debug_info);
    return types->vtables;
}

static const struct variant *describe_classes(struct dynamic_types *types, const struct type *base)
{
    struct arena *arena = &types->arena;
    const struct expr *selector = dynamic_file_address(types, expr_self(arena, 0, WORD));
    scoped_vec struct vtable_list candidates = {0};
    if (selector && base->name && image_dwarf(types->image)) {
        vtables_find_kin(vtables_of(types), base->name, &candidates);
        vtables_add_unexplained(types->vtables, &candidates);
    }
    scoped_vec struct alternatives all = {0};
    for (size_t i = 0; i < candidates.count && i < MAX_CANDIDATES && all.count < MAX_DYNAMIC_TYPES;
         i++)
        add_class(types, base, candidates.items[i], &all);
    // A class from which none derives needs no name.
    if (all.count == 1 && is_same_class(all.items->type, base))
        all.items->showing = ALTERNATIVE_HELD;
    if (!all.count)
        selector = expr_constant(arena, 0);
    struct variant_alternative other = {spelling_as_written(arena, base->name ?: "base"), base,
                                        .is_default = true, .showing = ALTERNATIVE_BASE};
    if (exceptions_include(base)) {
        other.type = exceptions_define(arena, "std::runtime_error");
        other.address = exceptions_with_message(arena, dynamic_type_name(arena));
    }
    vec_push(&all, other);
    struct variant variant = {selector, arena_copy(arena, all.items, all.count, sizeof *all.items),
                              .count = all.count};
    return arena_copy(arena, &variant, 1, sizeof variant);
}

// The one base that an object starts with, as far as that can hold the pointer to a virtual table.
static const struct type *find_first_base(const struct type *class)
{
    const struct type_body *body = type_body(class);
    const struct type *found = NULL;
    for (size_t i = 0; i < body->member_count; i++) {
        const struct type_member *member = &body->members[i];
        if (!member->offset && (found || !member->is_base || member->is_virtual_base))
            return NULL;
        found = member->offset ? found : member->type;
    }
    return found;
}

// The class, or the base that it starts with, that is only declared; or NULL.
static const struct type *find_declared_start(const struct type *class)
{
    for (unsigned left = MAX_BASES; class && type_is_complete(class); left--)
        class = left ? find_first_base(class) : NULL;
    return class;
}

// Where a declaration hides the start of a class, a virtual table must show what is there: its own,
// or that of a class that starts with it. Of the library's classes only the exceptions count, as
// the class of a stream says nothing.
static bool hides_virtual(struct dynamic_types *types, const struct type *class)
{
    const struct type *start = find_declared_start(class);
    if (!start || !class->name || class->is_rust || class->go_kind)
        return false;
    if (exceptions_include(start))
        return true;
    if (spelling_starts_with(class->name, "std::"))
        return false;
    scoped_vec struct vtable_list kin = {0};
    vtables_find_kin(vtables_of(types), class->name, &kin);
    for (size_t i = 0; i < kin.count && i < MAX_CANDIDATES; i++) {
        if (strcmp(kin.items[i]->demangled, class->name) == 0)
            return true;
        const struct type *derived =
            image_dwarf(types->image) ? vtables_class(types->vtables, kin.items[i]) : NULL;
        const struct type *own = find_declared_start(derived);
        if (own && is_same_class(own, start) && !has_virtual_bases(derived))
            return true;
    }
    return false;
}

const struct variant *dynamic_classes(struct dynamic_types *types, const struct type *base)
{
    base = type_strip(base);
    if (base->kind != TYPE_STRUCT || (type_is_complete(base) && type_size(base) < WORD))
        return NULL;
    const struct variant *variant = map_get(&types->variants, (uintptr_t)base);
    if (variant)
        return variant;
    if (!has_virtual(base, true, &(unsigned){MAX_BASES}) && !hides_virtual(types, base))
        return NULL;
    variant = describe_classes(types, base);
    map_put(&types->variants, (uintptr_t)base, (void *)variant);
    return variant;
}
