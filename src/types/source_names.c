#include "types/source_names.h"

#include "types/demangle.h"

#include <ctype.h>
#include <string.h>

// A number of the Itanium ABI, and the underscore after it.
static bool read_number(const char **at, int64_t *number)
{
    bool is_negative = **at == 'n';
    const char *digit = *at + is_negative;
    *number = 0;
    for (; isdigit((unsigned char)*digit) && *number < INT32_MAX; digit++)
        *number = *number * 10 + (*digit - '0');
    *number = is_negative ? -*number : *number;
    *at = digit + 1;
    return *digit == '_';
}

static bool read_adjustment(const char **at, struct adjustment *adjustment)
{
    char kind = *(*at)++;
    return (kind == 'h' || kind == 'v') && read_number(at, &adjustment->fixed) &&
           (kind == 'h' || read_number(at, &adjustment->in_vtable));
}

bool source_names_read_thunk(const char *symbol, struct thunk_name *thunk)
{
    if (strncmp(symbol, "_ZT", strlen("_ZT")) != 0)
        return false;
    *thunk = (struct thunk_name){.encoding = symbol + strlen("_ZT")};
    bool is_covariant = *thunk->encoding == 'c';
    thunk->encoding += is_covariant;
    return read_adjustment(&thunk->encoding, &thunk->self) &&
           (!is_covariant || read_adjustment(&thunk->encoding, &thunk->result));
}

const char *source_names_base(struct arena *arena, const char *symbol)
{
    struct thunk_name thunk;
    if (source_names_read_thunk(symbol, &thunk))
        symbol = arena_format(arena, "_Z%s", thunk.encoding);
    const char *suffix = demangle_find_clone_suffix(symbol);
    return suffix ? arena_strndup(arena, symbol, (size_t)(suffix - symbol)) : symbol;
}

const char *source_names_key(struct arena *arena, const char *symbol)
{
    static const char in_transaction[] = "_ZGTt";
    const char *base = source_names_base(arena, symbol);
    if (strncmp(base, in_transaction, strlen(in_transaction)) == 0)
        base = arena_format(arena, "_Z%s", base + strlen(in_transaction));
    struct demangled name = demangle(arena, base);
    // The instances of a generic in Rust may differ in nothing but their hashes.
    return name.language == NAME_CXX ? name.with_parameters : base;
}

// Whether some digits before `end` may be the length of an identifier that reaches it.
static bool may_be_in_identifier(const char *symbol, size_t end)
{
    for (size_t at = 0; at < end; at++) {
        size_t length = 0, next = at;
        for (; next < end && length <= end && isdigit((unsigned char)symbol[next]); next++)
            length = length * 10 + (size_t)(symbol[next] - '0');
        if (length && next + length > end)
            return true;
    }
    return false;
}

bool source_names_are_variants(const char *a, const char *b)
{
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    return source_names_is_mangled(a) && at && a[at] && b[at] && strchr("CD", a[at - 1]) &&
           strchr("12", a[at]) && strchr("12", b[at]) && strcmp(a + at + 1, b + at + 1) == 0 &&
           !may_be_in_identifier(a, at);
}
