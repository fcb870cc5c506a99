#include "match/version.h"

#include <string.h>

bool version_fits(const struct pattern *pattern, bool is_glob, struct image *image,
                  const struct symbol *symbol)
{
    if (!pattern->version)
        return true;
    const char *version = image_version_name(image, symbol->version);
    if (version)
        return strcmp(version, pattern->version) == 0;
    // Only .dynsym has the versions, and .symtab has the same names again.
    const struct symbol *exported = image_find_symbol(image, symbol->name);
    return !is_glob && !(exported && image_version_name(image, exported->version));
}

void version_list(const struct pattern *pattern, struct image *image, struct strbuf *text)
{
    size_t count;
    for (const struct symbol *symbol = image_own_symbols(image, &count); count--; symbol++) {
        const char *version = strcmp(symbol->name, pattern->name) == 0
                                  ? image_version_name(image, symbol->version)
                                  : NULL;
        if (version)
            strbuf_format(text, "%s %s", text->length ? "," : "", version);
    }
}
