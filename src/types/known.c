#include "types/known.h"

#include <string.h>

enum { WORD = 8 };

// Where an object keeps the number of its elements.
enum length_rule {
    LENGTH_NONE,
    LENGTH_STORED,        // at `length_at`
    LENGTH_FROM_END,      // `length_at` holds a pointer past the last element
    LENGTH_BEFORE_DATA,   // three words before the text: libstdc++'s copy-on-write string
    LENGTH_SHORT_OR_LONG, // libc++'s string, whose lowest bit says which form it has
    LENGTH_IN_TYPE,       // the second template argument
    LENGTH_SPAN,          // that, unless it is dynamic_extent
    LENGTH_FLAG,          // a byte after the element
};

struct row {
    const char *prefix;
    enum known_kind kind;
    enum length_rule length;
    uint8_t size; // 0 if it depends on the arguments
    uint8_t address_at, length_at;
    enum passing passing;
    // A mere declaration has the usual layout only if its name holds this.
    const char *usual;
    // Where the layout varies, these members, at any depth, say where things are.
    const char *address_member, *length_member;
    const char *element; // for what is no template
};

#define OWNER .passing = PASS_BY_REFERENCE

static const struct row rows[] = {
    // libc++
    {"std::__1::basic_string<", KNOWN_TEXT, LENGTH_SHORT_OR_LONG, 24, 16, 8, OWNER,
     .usual = "std::__1::allocator<"},
    {"std::__1::basic_string_view<", KNOWN_TEXT, LENGTH_STORED, 16, .length_at = 8},
    {"std::__1::vector<", KNOWN_SEQUENCE, LENGTH_FROM_END, 24, 0, 8, OWNER,
     .usual = "std::__1::allocator<"},
    {"std::__1::array<", KNOWN_ARRAY, .length = LENGTH_IN_TYPE},
    {"std::__1::span<", KNOWN_SEQUENCE, LENGTH_SPAN, .length_at = 8},
    {"std::__1::optional<", KNOWN_OPTIONAL, .length = LENGTH_FLAG},
    {"std::__1::unique_ptr<", KNOWN_POINTER, .size = 8, OWNER, .usual = "::default_delete<"},
    {"std::__1::shared_ptr<", KNOWN_POINTER, .size = 16, OWNER},
    // libstdc++
    {"std::__cxx11::basic_string<", KNOWN_TEXT, LENGTH_STORED, 32, 0, 8, OWNER,
     .usual = "std::allocator<", "_M_p", "_M_string_length"},
    {"std::basic_string<", KNOWN_TEXT, LENGTH_BEFORE_DATA, 8, OWNER, .usual = "std::allocator<"},
    {"std::basic_string_view<", KNOWN_TEXT, LENGTH_STORED, 16, .address_at = 8},
    {"std::vector<", KNOWN_SEQUENCE, LENGTH_FROM_END, 24, 0, 8, OWNER, .usual = "std::allocator<",
     "_M_start", "_M_finish"},
    {"std::array<", KNOWN_ARRAY, .length = LENGTH_IN_TYPE},
    {"std::span<", KNOWN_SEQUENCE, LENGTH_SPAN, .length_at = 8, .address_member = "_M_ptr",
     "_M_extent_value"},
    {"std::optional<", KNOWN_OPTIONAL, .length = LENGTH_FLAG},
    {"std::unique_ptr<", KNOWN_POINTER, .size = 8, OWNER, .usual = "std::default_delete<"},
    {"std::shared_ptr<", KNOWN_POINTER, .size = 16, OWNER},
    // both
    {"std::initializer_list<", KNOWN_SEQUENCE, LENGTH_STORED, 16, .length_at = 8},
    // Rust
    {"&str", KNOWN_TEXT, LENGTH_STORED, .address_member = "data_ptr", "length"},
    {"&mut str", KNOWN_TEXT, LENGTH_STORED, .address_member = "data_ptr", "length"},
    {"&[", KNOWN_SEQUENCE, LENGTH_STORED, .address_member = "data_ptr", "length"},
    {"&mut [", KNOWN_SEQUENCE, LENGTH_STORED, .address_member = "data_ptr", "length"},
    {"alloc::string::String", KNOWN_TEXT, LENGTH_STORED, .address_member = "pointer", "len",
     "char"},
    {"alloc::vec::Vec<", KNOWN_SEQUENCE, LENGTH_STORED, .address_member = "pointer", "len"},
};

// Whether the `<` at `text` closes at the very end, unlike that of "vector<int>::iterator".
static bool closes_at_end(const char *text)
{
    for (int depth = 0; *text; text++) {
        depth += (*text == '<') - (*text == '>');
        if (depth == 0)
            return text[1] == '\0';
    }
    return false;
}

static const struct row *find_row(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(rows); i++) {
        size_t length = strlen(rows[i].prefix);
        if (strncmp(name, rows[i].prefix, length) != 0)
            continue;
        char last = name[length - 1];
        if (last == '<' ? closes_at_end(name + length - 1) : last == '[' || !name[length])
            return &rows[i];
    }
    return NULL;
}

bool known_name(const char *name)
{
    return find_row(name);
}

static bool has_fixed_extent(const struct type_argument *arguments, size_t count)
{
    return count > 1 && !arguments[1].type && arguments[1].number != UINT64_MAX;
}

// vector<bool> packs its elements into bits.
static bool is_bit_vector(const struct row *row, const struct type *element)
{
    return row->length == LENGTH_FROM_END && type_strip(element)->kind == TYPE_BOOL;
}

// The members only serve the calling convention, so they have no names.
static void hold_element(struct arena *arena, const struct type *held, bool has_flag,
                         struct type_body *body)
{
    const struct type *inner = type_strip(held);
    while (inner->kind == TYPE_ARRAY)
        inner = type_strip(inner->target);
    struct type_member members[] = {
        {.type = held, .is_artificial = true},
        {.type = type_builtin("bool"), .offset = type_size(held), .is_artificial = true},
    };
    body->members = arena_copy(arena, members, COUNT_OF(members), sizeof *members);
    body->member_count = has_flag ? 2 : 1;
    body->alignment = type_alignment(held);
    body->size = type_size(held) + (has_flag ? body->alignment : 0);
    body->passing = type_is_record(inner) ? type_body(inner)->passing : PASS_BY_VALUE;
}

const struct type_body *known_body(struct arena *arena, const char *name,
                                   const struct type_argument *arguments, size_t argument_count)
{
    const struct row *row = find_row(name);
    if (!row || !argument_count || !arguments[0].type)
        return NULL;
    const struct type *element = arguments[0].type;
    bool is_fixed = has_fixed_extent(arguments, argument_count);
    struct type_body *body = arena_new(arena, struct type_body);
    *body = (struct type_body){.is_complete = true,
                               .is_opaque = true,
                               .size = row->length == LENGTH_SPAN ? (uint64_t)WORD << !is_fixed
                                                                  : row->size,
                               .alignment = WORD,
                               .passing = row->passing,
                               .arguments = arguments,
                               .argument_count = argument_count};
    if (is_bit_vector(row, element) || (row->usual && !strstr(name, row->usual))) {
        *body = (struct type_body){.passing = row->passing};
    } else if (body->size) {
        const struct type *words = type_array_of(arena, type_builtin("size_t"), body->size / WORD);
        hold_element(arena, words, false, body);
        body->passing = row->passing;
    } else if (row->kind == KNOWN_OPTIONAL && type_is_complete(element)) {
        hold_element(arena, element, true, body);
    } else if (row->kind == KNOWN_ARRAY && is_fixed && arguments[1].number &&
               type_is_complete(element)) {
        hold_element(arena, type_array_of(arena, element, arguments[1].number), false, body);
    } else {
        return NULL;
    }
    return body;
}

// Finds a pointer or a number called `name`, however deep it is wrapped.
static bool find_word(const struct type *type, const char *name, struct type_member *found)
{
    if (type_find_member(type, name, found) && !type_is_record(found->type))
        return type_size(found->type) == WORD;
    const struct type_body *body = type_body(type);
    for (size_t i = 0; type_is_record(type) && i < body->member_count; i++) {
        if (find_word(body->members[i].type, name, found)) {
            found->offset += body->members[i].offset;
            return true;
        }
    }
    return false;
}

struct offsets {
    uint64_t address, length;
    const struct type *pointee;
};

static bool find_offsets(const struct row *row, const struct type *type, struct offsets *offsets)
{
    const struct type_body *body = type_body(type);
    *offsets = (struct offsets){.address = row->address_at, .length = row->length_at};
    // Even of a class that it describes, clang may only declare the parts.
    bool is_usual = row->usual && row->size == body->size && strstr(type->name, row->usual);
    if (is_usual || body->is_opaque || !row->address_member)
        return !row->size || row->size == body->size;

    struct type_member member;
    if (!find_word(type, row->address_member, &member) || !type_is_pointer(member.type))
        return false;
    offsets->address = member.offset;
    offsets->pointee = type_strip(member.type)->target;
    if (!find_word(type, row->length_member, &member))
        return row->length == LENGTH_SPAN && body->size == WORD;
    offsets->length = member.offset;
    return true;
}

static void describe_short_or_long(struct arena *arena, struct known *known)
{
    const struct expr *first = expr_self(arena, 0, 1), *one = expr_constant(arena, 1);
    const struct expr *is_long = expr_binary(arena, EXPR_AND, first, one);
    const struct expr *inside = expr_offset(arena, expr_unary(arena, EXPR_SELF_ADDRESS, NULL),
                                            (int64_t)type_size(known->element));
    const struct expr *short_length = expr_binary(arena, EXPR_SHIFT_RIGHT, first, one);
    known->address = expr_new(
        arena, (struct expr){.op = EXPR_SELECT, .a = is_long, .b = known->address, .c = inside});
    known->length = expr_new(
        arena,
        (struct expr){.op = EXPR_SELECT, .a = is_long, .b = known->length, .c = short_length});
}

static bool describe_length(struct arena *arena, const struct row *row,
                            const struct type_body *body, struct known *known)
{
    uint64_t element_size = type_size(known->element);
    bool is_fixed = has_fixed_extent(body->arguments, body->argument_count);
    switch (row->length) {
    case LENGTH_NONE:
        return type_strip(known->element)->kind != TYPE_ARRAY;
    case LENGTH_FROM_END:
        known->length = expr_binary(
            arena, EXPR_DIVIDE, expr_binary(arena, EXPR_SUBTRACT, known->length, known->address),
            expr_constant(arena, element_size));
        break;
    case LENGTH_BEFORE_DATA:
        known->length = expr_load(arena, expr_offset(arena, known->address, -3L * WORD), WORD);
        break;
    case LENGTH_SHORT_OR_LONG:
        describe_short_or_long(arena, known);
        break;
    case LENGTH_IN_TYPE:
        known->length = expr_constant(arena, element_size ? body->size / element_size : 0);
        return element_size && is_fixed && body->arguments[1].number == known->length->value;
    case LENGTH_SPAN:
        if (body->size == WORD && !is_fixed)
            return false;
        if (is_fixed)
            known->length = expr_constant(arena, body->arguments[1].number);
        break;
    case LENGTH_FLAG:
        known->length = expr_self(arena, element_size, 1);
        return element_size && element_size < body->size;
    case LENGTH_STORED:
        break;
    }
    return element_size > 0;
}

bool known_describe(struct arena *arena, const struct type *type, struct known *known)
{
    type = type_strip(type);
    const struct row *row = type->kind == TYPE_STRUCT ? find_row(type->name) : NULL;
    struct offsets offsets;
    if (!row || !type_is_complete(type) || !find_offsets(row, type, &offsets))
        return false;
    const struct type_body *body = type_body(type);
    *known = (struct known){
        .kind = row->kind,
        .element = row->element           ? type_builtin(row->element)
                   : body->argument_count ? body->arguments[0].type
                                          : offsets.pointee,
        .address = expr_self(arena, offsets.address, WORD),
        .length = expr_self(arena, offsets.length, WORD),
    };
    if (!known->element || is_bit_vector(row, known->element))
        return false;
    if (known->kind == KNOWN_TEXT && type_size(known->element) != 1)
        known->kind = KNOWN_SEQUENCE;
    return describe_length(arena, row, body, known);
}
