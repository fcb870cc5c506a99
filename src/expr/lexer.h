// The words of the expression language, and errors that point at one.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

// What an expression was read from.
struct expr_source {
    const char *option; // "--filter"
    const char *text;
};

// Shows the text, with a mark under its byte `at`.
MUST_USE NEVER_NULL PRINTF_LIKE(3) struct error *lexer_error(const struct expr_source *source,
                                                             size_t at, const char *format, ...);

enum lexeme_kind {
    LEXEME_END,
    LEXEME_INTEGER, // a character constant too
    LEXEME_FLOAT,
    LEXEME_STRING,   // `text` is a pattern for EXPR_MATCH
    LEXEME_NAME,     // may be qualified: "geo::count"
    LEXEME_VARIABLE, // "$retval", "$ctx.vtid"
    LEXEME_SIGN,
};

struct lexeme {
    enum lexeme_kind kind;
    size_t at;
    const char *text;
    uint64_t number; // of a float: the bits of a double
};

struct lexemes {
    VEC_OF(struct lexeme);
};

// Reads from byte `start` on. The last lexeme is LEXEME_END.
MUST_USE struct error *lexer_read(struct arena *arena, const struct expr_source *source,
                                  size_t start, struct lexemes *lexemes);
