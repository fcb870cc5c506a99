#include "image/imports.h"

#include "image/internal.h"

#include <string.h>

enum { VERSION_MASK = 0x7fff };

static bool read_at(const struct image *image, uint64_t address, void *object, size_t size)
{
    const uint8_t *bytes = image_bytes(image, address, size);
    if (bytes)
        memcpy(object, bytes, size);
    return bytes;
}

static const char *find_required_version(const struct image *image, uint32_t index)
{
    Elf64_Versym version;
    uint64_t table = image_dynamic_value(image, DT_VERSYM);
    if (!table || !read_at(image, table + index * sizeof version, &version, sizeof version))
        return NULL;
    Elf64_Verneed file;
    Elf64_Vernaux need;
    size_t left = VERSION_MASK; // a damaged file may list more
    for (uint64_t at = image_dynamic_value(image, DT_VERNEED);
         at && left && read_at(image, at, &file, sizeof file);
         at = file.vn_next ? at + file.vn_next : 0) {
        for (uint64_t next = at + file.vn_aux;
             next && --left && read_at(image, next, &need, sizeof need);
             next = need.vna_next ? next + need.vna_next : 0)
            if ((need.vna_other & VERSION_MASK) == (version & VERSION_MASK))
                return image_dynamic_text(image, need.vna_name);
    }
    return NULL;
}

bool imports_describe(const struct image *image, uint32_t index, struct import *import)
{
    Elf64_Sym entry;
    if (!read_at(image, image_dynamic_value(image, DT_SYMTAB) + index * sizeof entry, &entry,
                 sizeof entry) ||
        entry.st_shndx != SHN_UNDEF)
        return false;
    *import = (struct import){.name = image_dynamic_text(image, entry.st_name),
                              .version = find_required_version(image, index),
                              .is_shared_stub = entry.st_value};
    return import->name;
}

static bool defines(const struct image *library, const struct symbol *symbol,
                    const struct import *import)
{
    if (!symbol->is_dynamic || symbol->binding == STB_LOCAL ||
        strcmp(symbol->name, import->name) != 0)
        return false;
    const char *version = import->version ? image_version_name(library, symbol->version) : NULL;
    return version ? strcmp(version, import->version) == 0 : !symbol->is_old_version;
}

static const struct symbol *find_definition(struct image *library, const struct import *import)
{
    const struct symbol *symbol = image_find_symbol(library, import->name);
    if (!symbol || defines(library, symbol, import))
        return symbol;
    size_t count;
    for (symbol = image_own_symbols(library, &count); count--; symbol++)
        if (defines(library, symbol, import))
            return symbol;
    return NULL;
}

void imports_resolve(const struct libraries *libraries, struct import *import)
{
    vec_each (library, libraries) {
        import->symbol = find_definition(*library, import);
        import->library = import->symbol ? *library : NULL;
        if (import->symbol)
            return;
    }
}

bool imports_has_any(struct image *image, struct image *library)
{
    size_t count;
    image_own_symbols(image, &count); // which reads the imports too
    vec_each (name, &image->imports) {
        const struct symbol *symbol = image_find_symbol(library, *name);
        if (symbol && symbol->is_dynamic)
            return true;
    }
    return false;
}
