// Types from their DIEs. The members of records are dwarf_records.c's job.
#include "types/dwarf_go.h"

#include <string.h>

enum { MAX_TYPE_DEPTH = 200, MAX_DIMENSIONS = 16, POINTER_BYTES = 8 };

struct dwarf_type {
    struct type type;
    struct debug_info *info;
    Dwarf_Die die;
    enum language language;
    bool is_being_read;
};

static const struct type unknown = {.kind = TYPE_UNKNOWN, .name = "?"};

const struct type *types_of(struct debug_info *info, Dwarf_Die *die, enum language language)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_attr_integrate(die, DW_AT_type, &attribute))
        return type_builtin("void");
    return dwarf_formref_die(&attribute, &target) ? types_read(info, &target, language) : &unknown;
}

static bool is_scalar_size(uint64_t size)
{
    return size && size <= 16 && (size & (size - 1)) == 0;
}

static enum float_format float_format(const char *name, uint64_t size)
{
    if (strstr(name, "bf16"))
        return FLOAT_OTHER;
    return size < 16 || strstr(name, "128") ? FLOAT_BINARY : type_builtin("long double")->format;
}

static void read_complex(struct arena *arena, bool is_float, struct type *type)
{
    uint64_t size = type->size / 2;
    struct type part = {.kind = is_float ? TYPE_FLOAT : TYPE_INTEGER,
                        .size = size,
                        .is_signed = !is_float && !strstr(type->name, "unsigned"),
                        .format = float_format(type->name, size)};
    part.name = !is_float ? "int" : size == 4 ? "float" : size == 8 ? "double" : "long double";
    type->kind = is_scalar_size(size) ? TYPE_COMPLEX : TYPE_UNKNOWN;
    type->target = type_new(arena, part);
    type->count = 2;
}

static void read_base(struct dwarf_type *read)
{
    struct type *type = &read->type;
    uint64_t encoding = 0;
    die_number(&read->die, DW_AT_encoding, &encoding);
    type->name = type->name ? type->name : unknown.name;
    switch (encoding) {
    case DW_ATE_boolean:
        type->kind = TYPE_BOOL;
        break;
    case DW_ATE_signed:
    case DW_ATE_unsigned:
    case DW_ATE_signed_char:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        type->kind = TYPE_INTEGER;
        type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
        type->is_char = strstr(type->name, "char");
        type->is_bit_precise = strstr(type->name, "_BitInt") || strstr(type->name, "_ExtInt");
        if (type->is_bit_precise && strchr(type->name, '('))
            type->count = strtoull(strchr(type->name, '(') + 1, NULL, 10);
        break;
    case DW_ATE_float:
    case DW_ATE_decimal_float:
        type->kind = TYPE_FLOAT;
        type->format =
            encoding == DW_ATE_float ? float_format(type->name, type->size) : FLOAT_OTHER;
        break;
    case DW_ATE_complex_float:
    case DW_ATE_lo_user: // GNU C's complex integers
        read_complex(&read->info->arena, encoding == DW_ATE_complex_float, type);
        return;
    default:
        break;
    }
    if (!is_scalar_size(type->size))
        type->kind = type->is_rust && !type->size ? TYPE_VOID : TYPE_UNKNOWN;
}

static void read_enum(struct dwarf_type *read)
{
    struct type *type = &read->type;
    const struct type *underlying = type_strip(types_of(read->info, &read->die, read->language));
    uint64_t encoding = 0;
    die_number(&read->die, DW_AT_encoding, &encoding);
    type->is_signed = underlying->is_signed || encoding == DW_ATE_signed;
    type->size = type->size ? type->size : underlying->size;

    scoped_vec vec(struct enumerator) all = {0};
    die_each_child (child, &read->die) {
        Dwarf_Attribute attribute;
        struct enumerator one = {die_text(child, DW_AT_name), 0};
        if (dwarf_tag(child) != DW_TAG_enumerator || !one.name ||
            dwarf_formudata(dwarf_attr(child, DW_AT_const_value, &attribute), &one.value) != 0)
            continue;
        if (underlying->kind == TYPE_VOID && !encoding && (int64_t)one.value < 0)
            type->is_signed = true;
        vec_push(&all, one);
    }
    unsigned spare = type->size && type->size < 8 ? 64 - 8 * (unsigned)type->size : 0;
    vec_each (one, &all)
        one->value = type->is_signed ? (uint64_t)((int64_t)(one->value << spare) >> spare)
                                     : one->value << spare >> spare;
    type->kind = is_scalar_size(type->size) ? TYPE_ENUM : TYPE_UNKNOWN;
    type->enumerators = arena_copy(&read->info->arena, all.items, all.count, sizeof *all.items);
    type->count = all.count;
}

// 0 where the bound is absent, or is only known at run time.
static uint64_t read_dimension(Dwarf_Die *subrange)
{
    uint64_t number;
    if (die_number(subrange, DW_AT_count, &number))
        return number <= UINT32_MAX ? number : 0;
    return die_number(subrange, DW_AT_upper_bound, &number) && number < UINT32_MAX ? number + 1 : 0;
}

static void read_array(struct dwarf_type *read)
{
    uint64_t counts[MAX_DIMENSIONS] = {0};
    size_t dimensions = 0;
    die_each_child (child, &read->die)
        if (dwarf_tag(child) == DW_TAG_subrange_type && dimensions < MAX_DIMENSIONS)
            counts[dimensions++] = read_dimension(child);
    struct type *type = &read->type;
    type->target = types_of(read->info, &read->die, read->language);
    for (; dimensions > 1; dimensions--)
        type->target = type_array_of(&read->info->arena, type->target, counts[dimensions - 1]);
    type->kind = die_has_flag(&read->die, DW_AT_GNU_vector) ? TYPE_VECTOR : TYPE_ARRAY;
    type->count = counts[0];
    if (type->kind == TYPE_VECTOR && !type->size)
        type->size = type->count * type_size(type->target);
}

static const struct type_body *read_parameters(struct dwarf_type *read)
{
    struct type_body *body = arena_new(&read->info->arena, struct type_body);
    scoped_vec vec(struct type_member) all = {0};
    die_each_child (child, &read->die) {
        if (dwarf_tag(child) == DW_TAG_formal_parameter)
            vec_push(&all,
                     (struct type_member){.type = types_of(read->info, child, read->language)});
        body->is_variadic |= dwarf_tag(child) == DW_TAG_unspecified_parameters;
    }
    body->members = arena_copy(&read->info->arena, all.items, all.count, sizeof *all.items);
    body->member_count = all.count;
    // In C, "()" leaves the parameters unsaid.
    body->is_complete = read->language != LANGUAGE_C || die_has_flag(&read->die, DW_AT_prototyped);
    body->is_variadic &= body->is_complete;
    return body;
}

static const struct type_body *read_body(const struct type *type)
{
    struct dwarf_type *read = (struct dwarf_type *)type;
    if (read->is_being_read || read->info->type_depth > MAX_TYPE_DEPTH)
        return NULL;
    read->is_being_read = true;
    read->info->type_depth++;
    read->type.body = type->kind == TYPE_FUNCTION ? read_parameters(read)
                      : type->is_rust             ? rust_records_read(read->info, type, &read->die)
                                      : records_read(read->info, type, &read->die, read->language);
    read->info->type_depth--;
    return type->body;
}

static const struct type *read_member_pointer(struct dwarf_type *read)
{
    const struct type *target = types_of(read->info, &read->die, read->language);
    Dwarf_Die class;
    const char *scope = die_reference(&read->die, DW_AT_containing_type, &class)
                            ? names_qualified(read->info, &class)
                            : NULL;
    scoped_free char *declarator = xformat("%s::*", scope ? scope : unknown.name);
    bool is_to_method = type_strip(target)->kind == TYPE_FUNCTION;
    scoped_strbuf name = {0};
    type_print(is_to_method ? type_strip(target)->target : target, NULL, &name);
    struct arena *arena = &read->info->arena;
    return type_member_pointer(
        arena, arena_format(arena, is_to_method ? "%s (%s)(...)" : "%s %s", name.bytes, declarator),
        is_to_method);
}

// The types that are another one with something added.
static const struct {
    int tag;
    enum type_kind kind;
    const char *word;
} derivations[] = {
    {DW_TAG_pointer_type, TYPE_POINTER, NULL},
    {DW_TAG_typedef, TYPE_TYPEDEF, NULL},
    {DW_TAG_const_type, TYPE_QUALIFIED, "const"},
    {DW_TAG_reference_type, TYPE_REFERENCE, NULL},
    {DW_TAG_rvalue_reference_type, TYPE_REFERENCE, NULL},
    {DW_TAG_subroutine_type, TYPE_FUNCTION, NULL},
    {DW_TAG_volatile_type, TYPE_QUALIFIED, "volatile"},
    {DW_TAG_restrict_type, TYPE_QUALIFIED, "restrict"},
    {DW_TAG_atomic_type, TYPE_QUALIFIED, "_Atomic"},
};

static void read_derived(struct dwarf_type *read, int tag)
{
    struct type *type = &read->type;
    for (size_t i = 0; i < COUNT_OF(derivations); i++) {
        if (derivations[i].tag != tag)
            continue;
        type->kind = derivations[i].kind;
        type->target = types_of(read->info, &read->die, read->language);
        if (type->kind == TYPE_POINTER || type->kind == TYPE_REFERENCE)
            type->size = POINTER_BYTES;
        else if (type->kind == TYPE_FUNCTION)
            type->read_body = read_body;
        else if (derivations[i].word || !type->name)
            type->name = derivations[i].word ? derivations[i].word : unknown.name;
        type->is_rvalue = tag == DW_TAG_rvalue_reference_type;
    }
}

static const struct type *read_type(struct dwarf_type *read)
{
    struct type *type = &read->type;
    int tag = dwarf_tag(&read->die);
    bool is_tagged = die_is_record(&read->die) || tag == DW_TAG_enumeration_type;
    bool has_scope = read->language != LANGUAGE_C && (is_tagged || tag == DW_TAG_typedef);
    type->kind = TYPE_UNKNOWN;
    type->name =
        has_scope ? names_qualified(read->info, &read->die) : die_text(&read->die, DW_AT_name);
    type->is_rust = read->language == LANGUAGE_RUST;
    die_number(&read->die, DW_AT_byte_size, &type->size);
    if (is_tagged && (read->language == LANGUAGE_C || !type->name))
        type->tag = tag == DW_TAG_union_type         ? "union"
                    : tag == DW_TAG_enumeration_type ? "enum"
                                                     : "struct";

    if (tag == DW_TAG_union_type && read->language == LANGUAGE_C &&
        (type->size == POINTER_BYTES || type->size == sizeof(int)) &&
        !dwarf_haschildren(&read->die)) {
        // gcc leaves out the members of a transparent union, such as the address that connect()
        // takes.
        return type->size == POINTER_BYTES
                   ? type_pointer_to(&read->info->arena, type_builtin("void"))
                   : type_builtin("int");
    }
    if (die_is_record(&read->die)) {
        type->kind = tag == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
        type->read_body = read_body;
    } else if (tag == DW_TAG_base_type) {
        read_base(read);
    } else if (tag == DW_TAG_enumeration_type) {
        read_enum(read);
    } else if (tag == DW_TAG_array_type) {
        read_array(read);
    } else if (tag == DW_TAG_ptr_to_member_type) {
        return read_member_pointer(read);
    } else if (tag == DW_TAG_unspecified_type && type->name && type_builtin(type->name)) {
        return type_builtin(type->name);
    } else {
        read_derived(read, tag);
    }
    return type;
}

const struct type *types_read(struct debug_info *info, Dwarf_Die *die, enum language language)
{
    const struct type *type = map_get(&info->types, (uintptr_t)die->addr);
    if (type || info->type_depth > MAX_TYPE_DEPTH)
        return type ? type : &unknown;
    // A type enters the map once it is whole, so none can be its own target.
    map_put(&info->types, (uintptr_t)die->addr, (void *)&unknown);
    info->type_depth++;
    Dwarf_Die definition;
    if (language == LANGUAGE_GO) {
        type = go_types_read(info, die);
    } else if (dwarf_hasattr(die, DW_AT_signature) &&
               die_reference(die, DW_AT_signature, &definition)) {
        type = types_read(info, &definition, language);
    } else {
        struct dwarf_type *read = arena_new(&info->arena, struct dwarf_type);
        *read = (struct dwarf_type){.info = info, .die = *die, .language = language};
        type = read_type(read);
    }
    info->type_depth--;
    map_put(&info->types, (uintptr_t)die->addr, (void *)type);
    return type;
}

const struct type *debug_info_find_type(struct debug_info *info, uint64_t address, const char *name)
{
    static const char *const keywords[] = {"struct ", "class ", "union ", "enum "};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strncmp(name, keywords[i], strlen(keywords[i])) == 0)
            name += strlen(keywords[i]);
    struct dwarf_unit *unit = units_find(info, address);
    Dwarf_Die *die = unit ? names_find_in_unit(info, unit_root(unit), name, true) : NULL;
    die = die ? die : names_find_type(info, name);
    if (!die)
        return NULL;
    enum language near = unit ? die_language(unit_root(unit), LANGUAGE_CXX) : LANGUAGE_CXX;
    return types_read(info, die, die_language(die, near));
}
