#include "image/cursor.h"
#include "image/debug_file.h"
#include "image/go_table.h"
#include "image/internal.h"
#include "image/mini_debug_info.h"

#include <gelf.h>
#include <string.h>

// A symbol table as the file has it. No part need be aligned.
struct raw_table {
    const uint8_t *symbols, *versions;
    size_t count;
    const char *names;
    size_t names_size;
    bool is_dynamic;
};

enum { VERSION_HIDDEN = 0x8000 };

static Elf64_Versym version_of(const struct raw_table *raw, size_t index)
{
    Elf64_Versym version = 0;
    if (raw->versions)
        memcpy(&version, raw->versions + index * sizeof version, sizeof version);
    return version;
}

static void read_table(struct image *image, const struct raw_table *raw, struct symbol_table *table)
{
    if (!raw->symbols || !raw->names || !raw->names_size || raw->names[raw->names_size - 1])
        return;
    vec_reserve(table, table->count + raw->count);
    for (size_t i = 0; i < raw->count; i++) {
        Elf64_Sym entry;
        memcpy(&entry, raw->symbols + i * sizeof entry, sizeof entry);
        uint8_t type = ELF64_ST_TYPE(entry.st_info);
        if (!entry.st_name || entry.st_name >= raw->names_size || type == STT_FILE ||
            type == STT_SECTION || entry.st_shndx == SHN_ABS)
            continue;

        struct symbol symbol = {.name = raw->names + entry.st_name,
                                .address = entry.st_value,
                                .size = entry.st_size,
                                .type = type,
                                .binding = ELF64_ST_BIND(entry.st_info),
                                .is_dynamic = raw->is_dynamic,
                                .is_old_version = version_of(raw, i) & VERSION_HIDDEN,
                                .is_protected =
                                    ELF64_ST_VISIBILITY(entry.st_other) == STV_PROTECTED,
                                .version = version_of(raw, i) % VERSION_HIDDEN};
        if (entry.st_shndx == SHN_UNDEF) {
            if (raw->is_dynamic)
                vec_push(&image->imports, symbol.name);
            continue;
        }
        // .symtab spells a version out in the name. In a Go name, the sign is part of a path.
        const char *version = raw->is_dynamic ? NULL : strchr(symbol.name, '@');
        if (version && version != symbol.name && !image->facts.is_go) {
            symbol.is_old_version = version[1] != '@';
            symbol.name =
                arena_strndup(&image->arena, symbol.name, (size_t)(version - symbol.name));
        }
        vec_push(table, symbol);
    }
}

// Returns whether the file has such a section. The names are loaded at once, as they outlive the
// file. MiniDebugInfo has no snapshot.
static bool read_section(struct image *image, const struct elf_file *file, uint32_t type,
                         struct symbol_table *table)
{
    Elf *elf = file->elf;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr copy; // the file's may be misaligned
        const GElf_Shdr *header = gelf_getshdr(section, &copy);
        if (!header || header->sh_type != type)
            continue;
        Elf_Scn *names_section = elf_getscn(elf, header->sh_link);
        if (file->snapshot &&
            !(elf_file_load_section(file, section) && elf_file_load_section(file, names_section)))
            return true;
        Elf_Data *symbols = elf_rawdata(section, NULL);
        Elf_Data *names = elf_rawdata(names_section, NULL);
        if (!symbols || !names)
            return false;
        struct raw_table raw = {.symbols = symbols->d_buf,
                                .count = symbols->d_size / sizeof(Elf64_Sym),
                                .names = names->d_buf,
                                .names_size = names->d_size,
                                .is_dynamic = type == SHT_DYNSYM};
        uint64_t versions = raw.is_dynamic ? image_dynamic_value(image, DT_VERSYM) : 0;
        if (versions)
            raw.versions = image_bytes(image, versions, raw.count * sizeof(Elf64_Versym));
        read_table(image, &raw, table);
        return true;
    }
    return false;
}

// Without section headers, only the hash table knows the number of symbols.
static size_t count_dynamic_symbols(const struct image *image)
{
    if (image_dynamic_value(image, DT_HASH)) {
        struct byte_cursor hash = cursor_at(image, image_dynamic_value(image, DT_HASH) + 4);
        return cursor_unsigned(&hash, 4);
    }
    struct byte_cursor hash = cursor_at(image, image_dynamic_value(image, DT_GNU_HASH));
    uint64_t buckets = cursor_unsigned(&hash, 4), first = cursor_unsigned(&hash, 4);
    cursor_skip(&hash, 4 + 8 * cursor_unsigned(&hash, 4));
    uint64_t last = 0;
    for (uint64_t i = 0; i < buckets && !hash.has_failed; i++) {
        uint64_t chain = cursor_unsigned(&hash, 4);
        last = chain > last ? chain : last;
    }
    if (last < first)
        return first;
    cursor_skip(&hash, 4 * (last - first));
    while (!(cursor_unsigned(&hash, 4) & 1) && !hash.has_failed)
        last++;
    return hash.has_failed ? 0 : last + 1;
}

static void read_dynamic_segment(struct image *image, struct symbol_table *table)
{
    uint64_t symbols = image_dynamic_value(image, DT_SYMTAB);
    uint64_t versions = image_dynamic_value(image, DT_VERSYM);
    if (!symbols)
        return;
    struct raw_table raw = {.count = count_dynamic_symbols(image),
                            .names_size = image_dynamic_value(image, DT_STRSZ),
                            .is_dynamic = true};
    raw.symbols = image_bytes(image, symbols, raw.count * sizeof(Elf64_Sym));
    raw.names =
        (const char *)image_bytes(image, image_dynamic_value(image, DT_STRTAB), raw.names_size);
    raw.versions = versions ? image_bytes(image, versions, raw.count * sizeof(Elf64_Versym)) : NULL;
    if (raw.names &&
        snapshot_load(image->file.snapshot,
                      (uint64_t)((const uint8_t *)raw.names - image->contents), raw.names_size))
        read_table(image, &raw, table);
}

static struct error *read_mini_debug_info(struct image *image, struct symbol_table *table)
{
    Elf_Scn *section = elf_file_find_section(&image->file, ".gnu_debugdata");
    if (!section)
        return NULL;
    Elf_Data *packed = elf_rawdata(section, NULL);
    if (!packed || !packed->d_buf)
        return error_new("is cut short");
    scoped_strbuf contents = {0};
    TRY(mini_debug_info_unpack(packed->d_buf, packed->d_size, &contents));
    Elf *elf = contents.length ? elf_memory(contents.bytes, contents.length) : NULL;
    const Elf64_Ehdr *header = elf64_getehdr(elf), *own = image->facts.header;
    bool is_read = header && header->e_ident[EI_DATA] == own->e_ident[EI_DATA] &&
                   header->e_machine == own->e_machine &&
                   read_section(image, &(struct elf_file){.elf = elf}, SHT_SYMTAB, table);
    if (!is_read) {
        elf_end(elf);
        return error_new("holds no symbol table for this machine");
    }
    image->mini_debug_elf = elf;
    image->mini_debug_info = contents;
    contents = (struct strbuf){0};
    return NULL;
}

// Stripping leaves a Go program's own table of functions in place.
static void read_go_table(struct image *image, struct symbol_table *symbols)
{
    struct go_table table = go_table_open(image);
    struct go_function function;
    for (uint64_t i = 0; go_table_function(&table, i, &function); i++)
        vec_push(symbols, (struct symbol){.name = function.name,
                                          .address = function.address,
                                          .size = function.size,
                                          .type = STT_FUNC,
                                          .binding = STB_GLOBAL});
}

static void read_own_symbols(struct image *image, struct symbol_table *table)
{
    if (!read_section(image, &image->file, SHT_DYNSYM, table))
        read_dynamic_segment(image, table);
    if (read_section(image, &image->file, SHT_SYMTAB, table))
        return;
    size_t dynamic_count = table->count;
    scoped(error) error = read_mini_debug_info(image, table);
    if (error && !elf_file_is_stale(&image->file))
        image->symbols_warning =
            arena_format(&image->arena,
                         "the .gnu_debugdata section of %s %s, so the names in it are not known; "
                         "reinstall the file, or install its debug information",
                         image->facts.path, error->message);
    if (table->count == dynamic_count && image->facts.is_go)
        read_go_table(image, table);
}

static struct symbol_table *own_symbols(struct image *image)
{
    struct symbol_table *table = &image->own_symbols;
    if (table->is_read)
        return table;
    table->is_read = true;
    read_own_symbols(image, table);
    if (elf_file_is_stale(&image->file))
        table->count = 0;
    return table;
}

static struct symbol_table *debug_symbols(struct image *image)
{
    struct symbol_table *table = &image->debug_symbols;
    const struct elf_file *file = table->is_read ? NULL : debug_file_find(image);
    if (file) {
        table->is_read = true;
        read_section(image, file, SHT_SYMTAB, table);
    }
    return table;
}

const char *image_symbols_warning(struct image *image)
{
    if (elf_file_find_section(&image->file, ".gnu_debugdata"))
        own_symbols(image);
    return image->symbols_warning;
}

bool image_has_local_names(struct image *image)
{
    vec_each (symbol, own_symbols(image))
        if (symbol->type == STT_FUNC && symbol->binding == STB_LOCAL && !symbol->is_dynamic)
            return true;
    return debug_symbols(image)->count;
}

const struct symbol *image_own_symbols(struct image *image, size_t *count)
{
    *count = own_symbols(image)->count;
    return image->own_symbols.items;
}

const struct symbol *image_debug_symbols(struct image *image, size_t *count)
{
    *count = debug_symbols(image)->count;
    return image->debug_symbols.items;
}

// Of two symbols with one name, the one that a new program would be linked to.
static const struct symbol *preferred(const struct symbol *first, const struct symbol *second)
{
    if (!first)
        return second;
    if (first->is_old_version != second->is_old_version)
        return first->is_old_version ? second : first;
    return first->binding == STB_LOCAL && second->binding != STB_LOCAL ? second : first;
}

static uint32_t prefix_of(const char *name)
{
    uint32_t prefix = 0;
    for (size_t i = 0; i < sizeof prefix && name[i]; i++)
        prefix = prefix << 8 | (uint8_t)name[i];
    return prefix;
}

static void list_prefixes(struct symbol_table *table)
{
    table->prefixes = xrealloc(NULL, table->count, sizeof *table->prefixes);
    for (size_t i = 0; i < table->count; i++)
        table->prefixes[i] = prefix_of(table->items[i].name);
}

static const struct symbol *find_in(struct symbol_table *table, const char *name)
{
    // An index costs about as much as this many walks, and most images are asked only a few times.
    enum { WALKS_BEFORE_INDEX = 50 };
    if (!table->count)
        return NULL;
    if (table->searches < WALKS_BEFORE_INDEX) {
        table->searches++;
        const struct symbol *found = NULL;
        if (!table->prefixes)
            list_prefixes(table);
        uint32_t prefix = prefix_of(name);
        for (size_t i = 0; i < table->count; i++)
            if (table->prefixes[i] == prefix && strcmp(table->items[i].name, name) == 0)
                found = preferred(found, &table->items[i]);
        return found;
    }
    if (!table->by_name.count)
        vec_each (symbol, table)
            if (preferred(map_get_text(&table->by_name, symbol->name), symbol) == symbol)
                map_put_text(&table->by_name, symbol->name, symbol);
    return map_get_text(&table->by_name, name);
}

const struct symbol *image_find_symbol(struct image *image, const char *name)
{
    return find_in(own_symbols(image), name);
}

const struct symbol *image_find_any_symbol(struct image *image, const char *name)
{
    const struct symbol *symbol = image_find_symbol(image, name);
    if (symbol)
        return symbol;
    return find_in(debug_symbols(image), name);
}

bool image_imports(struct image *image, const char *name)
{
    own_symbols(image);
    vec_each (import, &image->imports)
        if (strcmp(*import, name) == 0)
            return true;
    return false;
}

const char *image_dynamic_symbol(const struct image *image, uint64_t index, uint64_t *address)
{
    Elf64_Sym entry = {0};
    uint64_t table = image_dynamic_value(image, DT_SYMTAB);
    const uint8_t *bytes = image_bytes(image, table + index * sizeof entry, sizeof entry);
    if (bytes)
        memcpy(&entry, bytes, sizeof entry);
    bool is_own = entry.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(entry.st_info) == STT_FUNC;
    *address = is_own ? entry.st_value : 0;
    return image_dynamic_text(image, entry.st_name);
}

const char *image_version_name(const struct image *image, uint16_t version)
{
    Elf64_Verdef definition = {0};
    Elf64_Verdaux name;
    uint64_t address = version > VER_NDX_GLOBAL ? image_dynamic_value(image, DT_VERDEF) : 0;
    for (const uint8_t *bytes; address && (bytes = image_bytes(image, address, sizeof definition));
         address = definition.vd_next ? address + definition.vd_next : 0) {
        memcpy(&definition, bytes, sizeof definition);
        bytes = image_bytes(image, address + definition.vd_aux, sizeof name);
        if (definition.vd_ndx == version && bytes) {
            memcpy(&name, bytes, sizeof name);
            return image_dynamic_text(image, name.vda_name);
        }
    }
    return NULL;
}
