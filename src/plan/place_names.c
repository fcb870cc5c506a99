#include "plan/place_names.h"

#include "base/strbuf.h"
#include "match/matcher.h"
#include "types/demangle.h"

#include <inttypes.h>

const char *place_names_find(struct arena *arena, struct image *image, uint64_t address)
{
    const struct function *function = image_function_at(image, address);
    if (!function || !function->symbol_count)
        return matcher_name_for_address(arena, address);
    struct demangled name = demangle(arena, function->symbols[0]->name);
    scoped_strbuf text = {0};
    strbuf_add(&text, name.name);
    if (name.clone_suffix)
        strbuf_add(&text, name.clone_suffix);
    if (address != function->address)
        strbuf_format(&text, "+0x%" PRIx64, address - function->address);
    return arena_strdup(arena, text.bytes);
}
