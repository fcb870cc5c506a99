#include "libc/identity.h"

#include <string.h>

enum library { LIBRARY_NONE, LIBRARY_GLIBC, LIBRARY_MUSL, LIBRARY_STATIC, LIBRARY_OPENSSL };

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static enum library find_library(struct image *image)
{
    static const char *const parts_of_glibc[] = {"libc.so.6",  "libm.so.6",  "libpthread.so.0",
                                                 "libdl.so.2", "librt.so.1", "libutil.so.1"};
    const char *soname = image_facts(image)->soname;
    for (size_t i = 0; soname && i < COUNT_OF(parts_of_glibc); i++)
        if (strcmp(soname, parts_of_glibc[i]) == 0)
            return LIBRARY_GLIBC;
    if (soname && starts_with(soname, "libssl.so"))
        return LIBRARY_OPENSSL;
    // A library that only wraps the start of a program needs the real one.
    if (image_facts(image)->interpreter || image_dynamic_value(image, DT_NEEDED))
        return LIBRARY_NONE;
    const struct symbol *start = image_find_symbol(image, "__libc_start_main");
    if (!start)
        return LIBRARY_NONE;
    return image_find_symbol(image, "_dl_debug_addr") && !image_find_symbol(image, "main")
               ? LIBRARY_MUSL
               : LIBRARY_STATIC;
}

// Whether it also goes by a name that is reserved for the library, such as __libc_read or _IO_puts.
static bool has_reserved_name(const struct function *function, const char *name)
{
    static const char *const prefixes[] = {"__", "__libc_", "_IO_"};
    for (uint32_t i = 0; i < function->symbol_count; i++) {
        const char *other = function->symbols[i]->name;
        for (size_t k = 0; k < COUNT_OF(prefixes); k++)
            if (starts_with(other, prefixes[k]) && strcmp(other + strlen(prefixes[k]), name) == 0)
                return true;
    }
    return false;
}

// A linker lays code out in the order of its inputs, and the C library comes last. So what follows
// one of its functions in a section is its own, or the compiler's.
static bool is_linked_from_library(struct image *image, const struct function *function,
                                   const char *name)
{
    const struct symbol *symbol = image_find_symbol(image, name);
    uint64_t first = image_find_symbol(image, "__libc_start_main")->address;
    return has_reserved_name(function, name) ||
           (symbol && symbol->address >= first && function->address >= first &&
            image_region_at(image, first) == image_region_at(image, function->address));
}

// A library has private functions with the names of public ones, such as `error`.
static bool is_exported(struct image *image, const struct function *function, const char *name,
                        bool *is_old_version)
{
    bool has_local = false;
    for (uint32_t i = 0; i < function->symbol_count; i++) {
        const struct symbol *symbol = function->symbols[i];
        if (strcmp(symbol->name, name) != 0)
            continue;
        has_local |= symbol->binding == STB_LOCAL;
        if (symbol->binding == STB_LOCAL)
            continue;
        *is_old_version = symbol->is_old_version;
        if (!symbol->is_old_version)
            return true;
    }
    // The implementation of an IFUNC does not have the IFUNC's name.
    return *is_old_version || (!has_local && image_find_symbol(image, name));
}

struct libc_identity libc_identify(struct image *image, const struct function *function,
                                   const char *symbol)
{
    enum library library = find_library(image);
    for (uint32_t i = !symbol; library && i <= function->symbol_count; i++) {
        const char *name = i ? function->symbols[i - 1]->name : symbol;
        const struct libc_function *known = libc_find_function(name);
        if (!known || starts_with(name, "SSL_") != (library == LIBRARY_OPENSSL))
            continue;
        bool is_old = false;
        bool is_glibc = library == LIBRARY_GLIBC ||
                        (library == LIBRARY_STATIC && image_find_symbol(image, "__libc_setup_tls"));
        bool is_real = library == LIBRARY_STATIC ? is_linked_from_library(image, function, name)
                                                 : is_exported(image, function, name, &is_old);
        if (is_old && known->has_changed)
            break;
        if (is_real && (is_glibc || !known->is_glibc_only))
            return (struct libc_identity){known, is_glibc};
    }
    return (struct libc_identity){0};
}
