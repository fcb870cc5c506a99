// Numbers and untrusted text, written for each kind of output. Names and strings come from the
// traced program, so they reach an output only through these, which leave valid UTF-8 and no
// control codes.
#pragma once

#include "base/strbuf.h"

#include <stdbool.h>
#include <stdint.h>

enum text_syntax {
    TEXT_PLAIN,  // for a terminal: controls become C escapes
    TEXT_SOURCE, // inside a C string literal
    TEXT_JSON,   // inside a JSON string: an invalid byte becomes U+FFFD
    TEXT_XML,    // as plain, with entities for markup
};

void text_add_escaped(struct strbuf *out, const char *text, size_t length, enum text_syntax syntax);
// NULL adds nothing.
void text_add(struct strbuf *out, const char *text, enum text_syntax syntax);
// A string with its quotes, or null.
void text_add_json(struct strbuf *out, const char *text);
// One CSV field, which no spreadsheet takes for a formula.
void text_add_csv(struct strbuf *out, const char *text);

void text_add_unsigned(struct strbuf *out, uint64_t number);
void text_add_integer(struct strbuf *out, unsigned __int128 number, bool is_signed);
// The shortest form that reads back as the same float of `size` bytes. It has a point or exponent.
void text_add_float(struct strbuf *out, long double number, size_t size);

// Short forms for people, such as "41.2 us" and "1,250".
struct short_text {
    char bytes[32];
};

struct short_text text_duration(uint64_t duration_ns);
// Every unit takes two characters, so that the numbers line up.
struct short_text text_duration_in_column(uint64_t duration_ns);
struct short_text text_count(uint64_t count);
// As a count, with its sign; beyond 64 bits, rounded.
struct short_text text_sum(__int128 sum);

// A JSON array of the first `most` of `count` texts.
void text_add_json_list(struct strbuf *out, const char *const *texts, size_t count, size_t most);
