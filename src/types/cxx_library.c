#include "types/cxx_library.h"

#include "base/memory.h"

#include <string.h>

// The first row that fits decides.
static const struct {
    enum cxx_library library;
    const char *in_symbol, *in_text;
} signs[] = {
    {CXX_LLVM, "St3__1", "inline namespace __1"},
    {CXX_GNU, "cxx11", "inline namespace __cxx11"},
    {CXX_GNU_OLD_ABI, "_ZNSs", "namespace __gnu_cxx"},
    {CXX_GNU_OLD_ABI, "_ZNKSs", "namespace __gnu_cxx"},
};

static bool names_symbol_with(struct image *image, const char *part)
{
    const struct region *names = image_find_region(image, ".dynstr");
    if (names && memmem(image_load_region(image, names), names->size, part, strlen(part)))
        return true;
    size_t count;
    const struct symbol *symbols = image_own_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        if (strncmp(symbols[i].name, "_Z", 2) == 0 && strstr(symbols[i].name, part))
            return true;
    return false;
}

enum cxx_library cxx_library_of_image(struct image *image)
{
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (names_symbol_with(image, signs[i].in_symbol))
            return signs[i].library;
    return CXX_NONE;
}

enum cxx_library cxx_library_of_text(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(text, signs[i].in_text))
            return signs[i].library;
    return CXX_NONE;
}
