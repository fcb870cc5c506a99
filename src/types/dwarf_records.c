// The bodies of structs, classes and unions: members, alignment, and how C++ passes them.
#include "types/dwarf.h"
#include "types/known.h"
#include "types/scalar_forms.h"
#include "types/spelling.h"

#include <ctype.h>
#include <string.h>

struct dwarf_record {
    struct debug_info *info;
    Dwarf_Die *die;
    const struct type *type;
    enum language language;
    struct type_body body;
    vec(struct type_member) members;
    vec(struct type_argument) arguments;

    bool is_packed;
    bool is_nontrivial; // by a virtual table
    bool has_nontrivial_part, has_unknown_part;
    bool declares_copying, can_be_copied, deletes_copying;
    // Each has a bit for an lvalue reference to the class, and one for an rvalue reference.
    unsigned copied_alone, copied_with_more;
    // The same for the constructors that the class provides, and those that it leaves to the
    // compiler; two more bits are for references to const. With both, a constraint picks one.
    unsigned provided_copies, defaulted_copies;
};

static bool read_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
        return true;
    if (dwarf_getlocation(&attribute, &operations, &count) != 0)
        return dwarf_formudata(&attribute, offset) == 0;
    if (count != 1 || operations[0].atom != DW_OP_plus_uconst)
        return false;
    *offset = operations[0].number;
    return true;
}

// The expression subtracts a constant from the pointer to the virtual table. 0 if it is any other.
static uint32_t read_vtable_distance(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(die, DW_AT_data_member_location, &attribute) ||
        dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 6 ||
        operations[3].atom != DW_OP_minus)
        return 0;
    uint8_t atom = operations[2].atom;
    return atom >= DW_OP_lit0 && atom <= DW_OP_lit31 ? (uint32_t)(atom - DW_OP_lit0)
                                                     : (uint32_t)operations[2].number;
}

static void read_bit_field(Dwarf_Die *die, uint64_t bit_count, struct type_member *member)
{
    uint64_t bit = 8 * member->offset, number;
    if (die_number(die, DW_AT_data_bit_offset, &number)) {
        bit += number;
    } else if (die_number(die, DW_AT_bit_offset, &number)) {
        // The older form counts from the top of a storage unit, and may be negative.
        uint64_t unit_size = type_size(member->type);
        die_number(die, DW_AT_byte_size, &unit_size);
        bit += 8 * unit_size - number - bit_count;
    }
    member->offset = bit / 8;
    member->bit_offset = bit % 8;
    member->bit_count = (uint8_t)bit_count;
}

// clang 14 describes a bit-field that is as wide as its type as a plain member, at the byte in
// which it starts. In a packed struct that byte may hold the end of the field before it.
static void mend_full_width_field(const struct type_member *previous, struct type_member *member)
{
    uint64_t end = 8 * previous->offset + previous->bit_offset + previous->bit_count;
    uint64_t size = type_is_record(member->type) ? 0 : type_size(member->type);
    if (previous->bit_count && end % 8 && end / 8 == member->offset && size <= 16) {
        member->bit_offset = end % 8;
        member->bit_count = (uint8_t)(8 * size);
    }
}

static const struct type *innermost_element(const struct type *type)
{
    for (type = type_strip(type); type->kind == TYPE_ARRAY; type = type_strip(type->target))
        ;
    return type;
}

static void note_part(struct dwarf_record *record, Dwarf_Die *die, struct type_member *member)
{
    const struct type *element = innermost_element(member->type);
    if (type_is_record(element)) {
        const struct type_body *part = type_body(element);
        record->has_nontrivial_part |= part->passing == PASS_BY_REFERENCE;
        record->has_unknown_part |= part->passing == PASS_UNKNOWN;
        record->body.has_destructor |= part->has_destructor;
        if (part->passing_doubt > record->body.passing_doubt)
            record->body.passing_doubt = part->passing_doubt;
        // It is still being read if it holds itself, which only damaged DWARF can say.
        if (!element->body)
            member->type = type_new(&record->info->arena,
                                    (struct type){.kind = TYPE_UNKNOWN, .name = element->name});
    }
    // An rvalue reference deletes the copy constructor that would be implied.
    record->deletes_copying |= element->kind == TYPE_REFERENCE && element->is_rvalue;
    uint64_t alignment = type_alignment(member->type), asked = 0;
    record->is_packed |= !member->bit_count && member->offset % alignment != 0;
    if (die_number(die, DW_AT_alignment, &asked) && asked <= UINT16_MAX && asked > alignment)
        alignment = asked;
    if (alignment > record->body.alignment)
        record->body.alignment = (uint32_t)alignment;
}

static void read_member(struct dwarf_record *record, Dwarf_Die *die)
{
    if (dwarf_hasattr(die, DW_AT_declaration) || dwarf_hasattr(die, DW_AT_external))
        return; // static
    struct type_member member = {.name = die_text(die, DW_AT_name),
                                 .type = types_of(record->info, die, record->language),
                                 .is_base = dwarf_tag(die) == DW_TAG_inheritance};
    member.is_artificial = member.name && strncmp(member.name, "_vptr", 5) == 0;
    member.is_virtual_base = !read_offset(die, &member.offset);
    member.vtable_distance = member.is_virtual_base ? read_vtable_distance(die) : 0;
    record->is_nontrivial |= member.is_virtual_base || member.is_artificial;
    uint64_t bit_count;
    if (die_number(die, DW_AT_bit_size, &bit_count) && bit_count <= 128)
        read_bit_field(die, bit_count, &member);
    else if (record->type->kind == TYPE_STRUCT && record->members.count)
        mend_full_width_field(vec_last(&record->members), &member);
    note_part(record, die, &member);
    scalar_member_as_plain(&record->info->arena, &member);
    uint64_t size =
        member.bit_count ? (member.bit_offset + member.bit_count + 7U) / 8 : type_size(member.type);
    // A base may lend its tail padding, so only where it starts can be checked.
    if (member.offset <= record->body.size &&
        (member.is_base || size <= record->body.size - member.offset))
        vec_push(&record->members, member);
    else
        record->body.is_complete = false;
}

// The reference to the record itself that is the method's first parameter, or NULL.
static const struct type *copied_reference(struct dwarf_record *record, Dwarf_Die *method,
                                           size_t *count)
{
    Dwarf_Die first;
    *count = 0;
    die_each_child (child, method) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_template_type_parameter || tag == DW_TAG_GNU_template_parameter_pack)
            return NULL;
        if (tag == DW_TAG_formal_parameter && !dwarf_hasattr(child, DW_AT_artificial) &&
            !(*count)++)
            first = *child;
    }
    const struct type *type =
        *count ? type_strip(types_of(record->info, &first, record->language)) : NULL;
    if (!type || type->kind != TYPE_REFERENCE)
        return NULL;
    const char *name = type_strip(type->target)->name;
    return name && record->type->name && strcmp(name, record->type->name) == 0 ? type : NULL;
}

// gcc does not say how a class is passed, so this follows the Itanium C++ ABI's rule.
static void note_method(struct dwarf_record *record, Dwarf_Die *method)
{
    const char *name = dwarf_diename(method), *class = dwarf_diename(record->die);
    if (!name || !class || dwarf_hasattr(method, DW_AT_artificial))
        return;
    size_t length = strcspn(class, "<");
    bool is_constructor = strncmp(name, class, length) == 0 && !name[length];
    bool is_assignment = strcmp(name, "operator=") == 0;
    record->body.has_constructors |= is_constructor;
    if (!is_constructor && !is_assignment && name[0] != '~')
        return;
    uint64_t defaulted = DW_DEFAULTED_no;
    die_number(method, DW_AT_defaulted, &defaulted);
    bool is_deleted = die_has_flag(method, DW_AT_deleted);
    bool is_provided = !is_deleted && defaulted != DW_DEFAULTED_in_class;
    record->body.has_destructor |= name[0] == '~' && is_provided;
    size_t count;
    const struct type *copied = copied_reference(record, method, &count);
    // A move assignment deletes the copy constructor that would be implied.
    if (!copied || (!is_constructor && !copied->is_rvalue))
        return;
    // With further parameters it is a copy constructor if they have defaults, which DWARF omits.
    if (count > 1) {
        record->copied_with_more |= 1U << copied->is_rvalue;
        return;
    }
    record->declares_copying = true;
    record->copied_alone |= (unsigned)is_constructor << copied->is_rvalue;
    unsigned bit = (unsigned)is_constructor
                   << (copied->is_rvalue + 2 * type_is_const(copied->target));
    record->provided_copies |= is_provided ? bit : 0;
    record->defaulted_copies |= is_provided || is_deleted ? 0 : bit;
    record->can_be_copied |= is_constructor && !is_deleted;
    record->deletes_copying |= is_deleted || copied->is_rvalue;
}

// Which constructors the compiler has declared or deleted by itself is not in DWARF either.
static void derive_passing(struct dwarf_record *record)
{
    struct type_body *body = &record->body;
    if (record->is_nontrivial || body->has_destructor ||
        record->provided_copies & ~record->defaulted_copies ||
        (record->declares_copying && !record->can_be_copied)) {
        body->passing = PASS_BY_REFERENCE;
        body->passing_doubt = DOUBT_NONE;
        return;
    }
    if (record->has_nontrivial_part)
        body->passing = PASS_BY_REFERENCE;
    else if (record->has_unknown_part)
        body->passing = PASS_UNKNOWN;
    // The standard library's constraints ask whether the parts are trivial.
    bool is_constrained =
        record->provided_copies &&
        !(record->type->name && spelling_starts_with(record->type->name, "std::"));
    if (is_constrained || record->copied_with_more & ~record->copied_alone)
        body->passing_doubt = DOUBT_FAIR;
    if ((record->deletes_copying || record->copied_with_more) && !body->passing_doubt)
        body->passing_doubt = DOUBT_REMOTE;
    if (record->has_nontrivial_part && body->passing_doubt)
        body->passing_doubt = DOUBT_REMOTE;
}

static void read_child(struct dwarf_record *record, Dwarf_Die *child, bool is_passing_stated)
{
    struct type_argument argument = {0};
    switch (dwarf_tag(child)) {
    case DW_TAG_member:
    case DW_TAG_inheritance:
        read_member(record, child);
        break;
    case DW_TAG_subprogram:
        if (!is_passing_stated && record->language == LANGUAGE_CXX)
            note_method(record, child);
        break;
    case DW_TAG_template_type_parameter:
        argument.type = types_of(record->info, child, record->language);
        vec_push(&record->arguments, argument);
        break;
    case DW_TAG_GNU_template_parameter_pack:
        die_each_child (packed, child)
            if (dwarf_tag(packed) == DW_TAG_template_type_parameter)
                read_child(record, packed, is_passing_stated);
        break;
    case DW_TAG_template_value_parameter:
        die_number(child, DW_AT_const_value, &argument.number);
        vec_push(&record->arguments, argument);
        break;
    default:
        break;
    }
}

static const struct type *type_from_text(struct dwarf_record *record, char *text)
{
    while (*text == ' ')
        text++;
    size_t length = strlen(text);
    while (length && text[length - 1] == ' ')
        text[--length] = '\0';
    if (length > strlen(" const") && strcmp(text + length - strlen(" const"), " const") == 0) {
        text[length - strlen(" const")] = '\0';
        return type_from_text(record, text);
    }
    if (length && (text[length - 1] == '*' || text[length - 1] == '&')) {
        bool is_reference = text[length - 1] == '&';
        text[length - 1 - (is_reference && length > 1 && text[length - 2] == '&')] = '\0';
        struct type pointer = *type_pointer_to(&record->info->arena, type_from_text(record, text));
        pointer.kind = is_reference ? TYPE_REFERENCE : TYPE_POINTER;
        return type_new(&record->info->arena, pointer);
    }
    if (strncmp(text, "const ", 6) == 0)
        return type_from_text(record, text + 6);
    const struct type *type = type_builtin(text);
    Dwarf_Die *die = type ? NULL : names_find_type(record->info, text);
    if (type || die)
        return type ? type : types_read(record->info, die, record->language);
    struct type declared = {.kind = TYPE_STRUCT, .name = arena_strdup(&record->info->arena, text)};
    declared.body = records_read(record->info, &declared, NULL, record->language);
    return type_new(&record->info->arena, declared);
}

// A declaration has its template arguments in its name alone.
static void read_arguments_from_name(struct dwarf_record *record)
{
    const char *name = record->type->name, *start;
    size_t wanted = known_argument_count(name), length;
    for (size_t i = 0; i < wanted && (start = known_argument_text(name, i, &length)); i++) {
        char *text = arena_strndup(&record->info->arena, start, length);
        struct type_argument argument = {0};
        if (isdigit((unsigned char)*text))
            argument.number = strtoull(text, NULL, 10);
        else
            argument.type = type_from_text(record, text);
        vec_push(&record->arguments, argument);
    }
}

static const struct type_argument *keep_arguments(struct dwarf_record *record)
{
    if (!record->arguments.count && record->language == LANGUAGE_CXX &&
        known_name(record->type->name))
        read_arguments_from_name(record);
    return arena_copy(&record->info->arena, record->arguments.items, record->arguments.count,
                      sizeof(struct type_argument));
}

// Compilers describe a C++ class in just some of the units that use it. In C, the same tag in
// another unit may be another type.
static const struct type_body *read_declared(struct dwarf_record *record)
{
    const char *name = record->type->name;
    const struct type_body *body = NULL;
    if (record->language == LANGUAGE_CXX && known_name(name)) {
        const struct type_argument *arguments = keep_arguments(record);
        body = known_body(&record->info->arena, name, arguments, record->arguments.count);
    }
    if (record->language == LANGUAGE_CXX && name &&
        (!body || !body->is_complete || known_wants_definition(name))) {
        Dwarf_Die *definition = names_find_type(record->info, name);
        if (definition && die_is_record(definition))
            return type_body(types_read(record->info, definition, record->language));
    }
    return body ? body : type_body(type_builtin("void"));
}

static const struct type_body *read_defined(struct dwarf_record *record)
{
    struct type_body *body = &record->body;
    uint64_t convention = 0, alignment = 0;
    body->is_complete = true;
    body->size = record->type->size;
    die_number(record->die, DW_AT_calling_convention, &convention);
    die_each_child (child, record->die)
        read_child(record, child, convention);

    if (die_number(record->die, DW_AT_alignment, &alignment) && alignment <= UINT16_MAX)
        body->alignment = (uint32_t)alignment;
    else if (record->is_packed || !body->alignment || body->size % body->alignment)
        body->alignment = 1;
    if (convention)
        body->passing = convention == DW_CC_pass_by_reference ? PASS_BY_REFERENCE : PASS_BY_VALUE;
    else if (record->language == LANGUAGE_CXX)
        derive_passing(record);

    struct arena *arena = &record->info->arena;
    body->member_count = record->members.count;
    body->members =
        arena_copy(arena, record->members.items, body->member_count, sizeof *body->members);
    body->arguments = keep_arguments(record);
    body->argument_count = record->arguments.count;
    return arena_copy(arena, body, 1, sizeof *body);
}

const struct type_body *records_read(struct debug_info *info, const struct type *type,
                                     Dwarf_Die *die, enum language language)
{
    struct dwarf_record record = {.info = info, .die = die, .type = type, .language = language};
    bool is_defined = die && !dwarf_hasattr(die, DW_AT_declaration) && type->size <= UINT32_MAX;
    const struct type_body *body = is_defined ? read_defined(&record) : read_declared(&record);
    vec_fini(&record.members);
    vec_fini(&record.arguments);
    return body;
}
