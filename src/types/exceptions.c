#include "types/exceptions.h"

#include "types/spelling.h"

#include <string.h>

enum { WORD = 8 };

enum addition { ADDS_NOTHING, ADDS_TABLE, ADDS_MESSAGE, ADDS_UNKNOWN };

static const struct exception_row {
    const char *name, *base;
    enum addition addition;
} rows[] = {
    {"exception", NULL, ADDS_TABLE},
    {"bad_alloc", "exception", ADDS_NOTHING},
    {"bad_cast", "exception", ADDS_NOTHING},
    {"logic_error", "exception", ADDS_MESSAGE},
    {"domain_error", "logic_error", ADDS_NOTHING},
    {"invalid_argument", "logic_error", ADDS_NOTHING},
    {"length_error", "logic_error", ADDS_NOTHING},
    {"out_of_range", "logic_error", ADDS_NOTHING},
    {"future_error", "logic_error", ADDS_UNKNOWN},
    {"runtime_error", "exception", ADDS_MESSAGE},
    {"overflow_error", "runtime_error", ADDS_NOTHING},
    {"range_error", "runtime_error", ADDS_NOTHING},
    {"underflow_error", "runtime_error", ADDS_NOTHING},
    {"regex_error", "runtime_error", ADDS_UNKNOWN},
    {"system_error", "runtime_error", ADDS_UNKNOWN},
    {"filesystem_error", "system_error", ADDS_UNKNOWN},
};

// Every class of the library that is called an error derives from logic_error or runtime_error.
static const char *const mangled_with_message[] = {"St*_error", "NSt*_errorE", "St12out_of_range",
                                                   "St16invalid_argument"};

static const struct exception_row *find_bare(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(rows); i++)
        if (strcmp(rows[i].name, name) == 0)
            return &rows[i];
    return NULL;
}

static const struct exception_row *find_row(const char *name)
{
    return name && spelling_starts_with(name, "std::") ? find_bare(strrchr(name, ':') + 1) : NULL;
}

static const struct type *define(struct arena *arena, const struct exception_row *row,
                                 const char *name)
{
    struct type_member members[2] = {{"_vptr", type_builtin("size_t"), .is_artificial = true}};
    struct type_body body = {.is_complete = true,
                             .is_opaque = row->addition == ADDS_UNKNOWN,
                             .size = WORD,
                             .alignment = WORD,
                             .passing = PASS_BY_REFERENCE,
                             .member_count = 1};
    if (row->base) {
        const struct type *base =
            define(arena, find_bare(row->base), arena_format(arena, "std::%s", row->base));
        members[0] = (struct type_member){.type = base, .is_base = true};
        body.size = type_size(base);
    }
    if (row->addition == ADDS_MESSAGE) {
        members[body.member_count++] = (struct type_member){
            EXCEPTION_MESSAGE, type_pointer_to(arena, type_builtin("char")), .offset = body.size};
        body.size += WORD;
    }
    body.members = arena_copy(arena, members, body.member_count, sizeof *members);
    return type_new(arena, (struct type){.kind = TYPE_STRUCT,
                                         .name = name,
                                         .size = body.size,
                                         .body = arena_copy(arena, &body, 1, sizeof body)});
}

const struct type *exceptions_define(struct arena *arena, const char *name)
{
    const struct exception_row *row = find_row(name);
    return row ? define(arena, row, name) : NULL;
}

bool exceptions_include(const struct type *class)
{
    return find_row(type_strip(class)->name);
}

const struct expr *exceptions_with_message(struct arena *arena, const struct expr *name)
{
    const struct expr *has_one = NULL;
    for (size_t i = 0; i < COUNT_OF(mangled_with_message); i++) {
        const struct expr *match = expr_new(
            arena, (struct expr){.op = EXPR_MATCH, .a = name, .pattern = mangled_with_message[i]});
        has_one = has_one ? expr_binary(arena, EXPR_EITHER, has_one, match) : match;
    }
    return expr_only_if(arena, has_one, expr_unary(arena, EXPR_SELF_ADDRESS, NULL));
}
