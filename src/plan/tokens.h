// The words of the expression language, and errors that point at one.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

// What an expression was read from.
struct source {
    const char *option; // "--filter"
    const char *text;
};

// Shows the text, with a mark under its byte `at`.
MUST_USE NEVER_NULL PRINTF_LIKE(3) struct error *source_error(const struct source *source,
                                                              size_t at, const char *format, ...);

enum token_kind {
    TOKEN_END,
    TOKEN_INTEGER, // a character constant too
    TOKEN_FLOAT,
    TOKEN_STRING,   // `text` is a pattern for EXPR_MATCH
    TOKEN_NAME,     // may be qualified: "geo::count"
    TOKEN_VARIABLE, // "$retval", "$ctx.vtid"
    TOKEN_SIGN,
};

struct token {
    enum token_kind kind;
    size_t at;
    const char *text;
    uint64_t number; // of a float: the bits of a double
};

struct tokens {
    VEC_OF(struct token);
};

// Reads from byte `start` on. The last token is TOKEN_END.
MUST_USE struct error *tokens_read(struct arena *arena, const struct source *source, size_t start,
                                   struct tokens *tokens);
