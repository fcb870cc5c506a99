#include "match/needle.h"

#include <ctype.h>
#include <string.h>

const char *needle_find(struct arena *arena, const char *name)
{
    // Words that a demangler writes although the mangled symbol does not spell them out.
    static const char made_up[] =
        "std allocator basic_string basic_istream basic_ostream basic_iostream char_traits "
        "operator new delete co_await anonymous namespace lambda unnamed type closure shim "
        "non-virtual covariant return thunk TLS init wrapper function for non-transaction clone "
        "unsigned long short int double float void bool const volatile wchar_t char8_t char16_t "
        "char32_t __int128 decltype nullptr true false auto abi ull str usize isize mut dyn";
    const char *best = NULL;
    size_t best_length = 1;
    for (const char *at = name; *at && !strchr("(<[", *at);) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_')
            length++;
        if (length > best_length && !isdigit((unsigned char)*at) &&
            !memmem(made_up, sizeof made_up, at, length)) {
            best = at;
            best_length = length;
        }
        at += length ? length : 1;
    }
    return best ? arena_strndup(arena, best, best_length) : NULL;
}
