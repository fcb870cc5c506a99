#include "views/text.h"

#include "base/utf8.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *replacement_of(char character, enum text_syntax syntax)
{
    bool is_quoted = syntax == TEXT_SOURCE || syntax == TEXT_JSON;
    switch (character) {
    case '\n':
        return "\\n";
    case '\r':
        return "\\r";
    case '\t':
        return "\\t";
    case '\\':
        return is_quoted ? "\\\\" : NULL;
    case '"':
        return is_quoted ? "\\\"" : syntax == TEXT_XML ? "&quot;" : NULL;
    case '&':
        return syntax == TEXT_XML ? "&amp;" : NULL;
    case '<':
        return syntax == TEXT_XML ? "&lt;" : NULL;
    case '>':
        return syntax == TEXT_XML ? "&gt;" : NULL;
    default:
        return NULL;
    }
}

// Adds the first character of `text`, and returns its size.
static size_t add_character(struct strbuf *out, const char *text, size_t length,
                            enum text_syntax syntax)
{
    uint32_t code = 0;
    size_t size = utf8_decode(text, length, &code);
    const char *replacement = replacement_of(*text, syntax);
    if (replacement)
        strbuf_add(out, replacement);
    else if (size && !utf8_is_control(code))
        strbuf_add_bytes(out, text, size);
    else if (syntax == TEXT_JSON || size > 1)
        strbuf_format(out, "\\u%04x", size ? code : 0xfffd);
    else
        strbuf_format(out, "\\x%02x", (unsigned char)*text);
    return size ? size : 1;
}

void text_add_escaped(struct strbuf *out, const char *text, size_t length, enum text_syntax syntax)
{
    for (const char *end = text + length; text < end;) {
        const char *start = text;
        while (text < end && *text >= ' ' && *text <= '~' && !replacement_of(*text, syntax))
            text++;
        strbuf_add_bytes(out, start, (size_t)(text - start));
        if (text < end)
            text += add_character(out, text, (size_t)(end - text), syntax);
    }
}

void text_add(struct strbuf *out, const char *text, enum text_syntax syntax)
{
    if (text)
        text_add_escaped(out, text, strlen(text), syntax);
}

void text_add_json(struct strbuf *out, const char *text)
{
    strbuf_add(out, text ? "\"" : "null");
    text_add(out, text, TEXT_JSON);
    strbuf_add(out, text ? "\"" : "");
}

void text_add_csv(struct strbuf *out, const char *text)
{
    scoped_strbuf plain = {0};
    text_add(&plain, text, TEXT_PLAIN);
    const char *field = strbuf_text(&plain), *first = field + strspn(field, " ");
    bool is_number = *first == '-' && first[1] && !first[1 + strspn(first + 1, "0123456789.")];
    bool needs_quotes = strpbrk(field, ",;\"") != NULL;
    strbuf_add(out, needs_quotes ? "\"" : "");
    if (*first && strchr("=+-@", *first) && !is_number)
        strbuf_add_char(out, '\'');
    for (; *field; field++) {
        if (*field == '"')
            strbuf_add_char(out, '"');
        strbuf_add_char(out, *field);
    }
    strbuf_add(out, needs_quotes ? "\"" : "");
}

void text_add_unsigned(struct strbuf *out, uint64_t number)
{
    char digits[20], *end = digits + sizeof digits, *at = end;
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    strbuf_add_bytes(out, at, (size_t)(end - at));
}

void text_add_integer(struct strbuf *out, unsigned __int128 number, bool is_signed)
{
    const uint64_t nineteen_digits = UINT64_C(10000000000000000000);
    if (is_signed && (__int128)number < 0) {
        strbuf_add_char(out, '-');
        number = -number;
    }
    if (number <= UINT64_MAX) {
        text_add_unsigned(out, (uint64_t)number);
        return;
    }
    text_add_integer(out, number / nineteen_digits, false);
    strbuf_format(out, "%019" PRIu64, (uint64_t)(number % nineteen_digits));
}

static long double read_back(const char *text, size_t size)
{
    if (size == sizeof(float))
        return strtof(text, NULL);
    return size == sizeof(double) ? strtod(text, NULL) : strtold(text, NULL);
}

void text_add_float(struct strbuf *out, long double number, size_t size)
{
    char text[64];
    int digits = size == sizeof(float) ? FLT_DIG : size == sizeof(double) ? DBL_DIG : LDBL_DIG;
    do
        snprintf(text, sizeof text, "%.*Lg", digits, number);
    while (read_back(text, size) != number && digits++ < LDBL_DECIMAL_DIG);
    strbuf_add(out, text);
    if (!strpbrk(text, ".en"))
        strbuf_add(out, ".0");
}

struct short_text text_duration(uint64_t duration_ns)
{
    static const char *const units[] = {"us", "ms", "s"};
    struct short_text text;
    if (duration_ns < 1000) {
        snprintf(text.bytes, sizeof text.bytes, "%u ns", (unsigned)duration_ns);
        return text;
    }
    size_t unit = 0;
    uint64_t tenth_ns = 100;
    for (; unit < COUNT_OF(units) - 1 && duration_ns >= tenth_ns * 9999 + tenth_ns / 2; unit++)
        tenth_ns *= 1000;
    uint64_t tenths = duration_ns / tenth_ns + (duration_ns % tenth_ns >= tenth_ns / 2);
    snprintf(text.bytes, sizeof text.bytes, "%" PRIu64 ".%u %.2s", tenths / 10,
             (unsigned)(tenths % 10), units[unit]);
    return text;
}

struct short_text text_duration_in_column(uint64_t duration_ns)
{
    struct short_text text = text_duration(duration_ns);
    size_t length = strlen(text.bytes);
    if (text.bytes[length - 2] == ' ')
        memcpy(text.bytes + length, " ", sizeof " ");
    return text;
}

struct short_text text_count(uint64_t count)
{
    char digits[21];
    struct short_text text = {0};
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0, at = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            text.bytes[at++] = ',';
        text.bytes[at++] = digits[i];
    }
    return text;
}

struct short_text text_sum(__int128 sum)
{
    unsigned __int128 magnitude = sum < 0 ? -(unsigned __int128)sum : (unsigned __int128)sum;
    struct short_text text;
    if (magnitude > UINT64_MAX)
        snprintf(text.bytes, sizeof text.bytes, "%.6Lg", (long double)sum);
    else
        snprintf(text.bytes, sizeof text.bytes, "%s%.30s", sum < 0 ? "-" : "",
                 text_count((uint64_t)magnitude).bytes);
    return text;
}

void text_add_json_list(struct strbuf *out, const char *const *texts, size_t count, size_t most)
{
    strbuf_add_char(out, '[');
    for (size_t i = 0; i < count && i < most; i++) {
        strbuf_add(out, i ? ", " : "");
        text_add_json(out, texts[i]);
    }
    strbuf_add_char(out, ']');
}
