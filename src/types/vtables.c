#include "types/vtables.h"

#include "base/map.h"
#include "image/address.h"
#include "image/relocations.h"
#include "types/demangle.h"
#include "types/spelling.h"

#include <string.h>

enum {
    WORD = 8,
    HEAD_BYTES = 2 * WORD, // the offset to the top, and the pointer to the type's information
    MAX_TABLE_BYTES = 1 << 16,
    MAX_ANCESTORS = 256,
    // Where only DWARF can say what classes derive from, more would take too long to read.
    MAX_UNEXPLAINED = 512,
};

struct vtables {
    struct image *image;
    struct debug_info *debug_info;
    struct arena arena;
    struct relocation_table relocations;
    bool is_read;
    vec(struct vtable) all;
    struct map type_infos; // by address
    // Lists of the tables of a class and of its descendants, by its fingerprint and its bare name.
    struct map by_fingerprint, by_bare_name;
    struct vtable_list unexplained; // those whose type information ends before their bases do
};

struct type_info {
    const struct symbol *symbol;
    const char *name; // demangled on first use
};

struct vtables *vtables_new(struct image *image, struct debug_info *debug_info)
{
    struct vtables *vtables = xcalloc(1, sizeof *vtables);
    vtables->image = image;
    vtables->debug_info = debug_info;
    vtables->relocations.image = image;
    return vtables;
}

static void free_lists(struct map *lists)
{
    map_each (entry, lists)
        vec_fini((struct vtable_list *)entry->value);
    map_fini(lists);
}

void vtables_free(struct vtables *vtables)
{
    free_lists(&vtables->by_fingerprint);
    free_lists(&vtables->by_bare_name);
    map_fini(&vtables->type_infos);
    vec_fini(&vtables->unexplained);
    vec_fini(&vtables->all);
    vec_fini(&vtables->relocations);
    arena_fini(&vtables->arena);
    free(vtables);
}

// One that the file lacks is 0.
static struct data_word word_at(struct vtables *vtables, uint64_t address)
{
    struct data_word word;
    return relocations_read_word(&vtables->relocations, address, &word) ? word
                                                                        : (struct data_word){0};
}

// What follows "vtable for " or "typeinfo for ".
static const char *demangle_class(struct arena *arena, const char *symbol)
{
    const char *name = strstr(demangle(arena, symbol).name, " for ");
    return name ? name + strlen(" for ") : "";
}

static void note_symbols(struct vtables *vtables, const struct symbol *symbol, size_t count)
{
    for (; count--; symbol++) {
        if (symbol->type != STT_OBJECT || !spelling_starts_with(symbol->name, "_ZT"))
            continue;
        if (symbol->name[3] == 'I') {
            struct type_info info = {.symbol = symbol};
            map_put(&vtables->type_infos, symbol->address,
                    arena_copy(&vtables->arena, &info, 1, sizeof info));
        } else if (symbol->name[3] == 'V' && symbol->size >= HEAD_BYTES &&
                   symbol->size <= MAX_TABLE_BYTES) {
            const char *name = demangle_class(&vtables->arena, symbol->name);
            vec_push(&vtables->all, (struct vtable){symbol->address, symbol->size,
                                                    spelling_as_written(&vtables->arena, name),
                                                    .demangled = name});
        }
    }
}

// A symbol may be in several tables. Where the linker has folded two classes' tables, neither is
// kept.
static void drop_repeats(struct vtables *vtables)
{
    ADDRESS_SORT(&vtables->all);
    struct vtable *items = vtables->all.items;
    size_t kept = 0;
    for (size_t i = 0, end; i < vtables->all.count; i = end) {
        bool is_folded = false;
        for (end = i; end < vtables->all.count && items[end].address == items[i].address; end++)
            is_folded |= strcmp(items[end].demangled, items[i].demangled) != 0;
        if (!is_folded && *items[i].name)
            items[kept++] = items[i];
    }
    vtables->all.count = kept;
}

static void add_to(struct vtables *vtables, struct map *lists, uint64_t key, struct vtable *vtable)
{
    struct vtable_list *list = map_get(lists, key);
    if (!list)
        map_put(lists, key, list = arena_new(&vtables->arena, struct vtable_list));
    if (!list->count || *vec_last(list) != vtable)
        vec_push(list, vtable);
}

static uint64_t bare_key(const char *name)
{
    scoped_arena arena = {0};
    return spelling_fingerprint(spelling_bare_name(&arena, name));
}

static void list_under(struct vtables *vtables, const char *name, struct vtable *vtable)
{
    add_to(vtables, &vtables->by_fingerprint, spelling_fingerprint(name), vtable);
    add_to(vtables, &vtables->by_bare_name, bare_key(name), vtable);
}

// Lists the table under the class of that type information and its bases. Says whether those are
// all. After two words, the information has one base, or a count and two words for each.
static bool list_under_bases(struct vtables *vtables, struct data_word pointer,
                             struct vtable *vtable, unsigned *left)
{
    if (pointer.import)
        list_under(vtables, demangle_class(&vtables->arena, pointer.import), vtable);
    struct type_info *info = pointer.import ? NULL : map_get(&vtables->type_infos, pointer.value);
    if (!info || !*left)
        return false;
    --*left;
    if (!info->name)
        info->name = demangle_class(&vtables->arena, info->symbol->name);
    list_under(vtables, info->name, vtable);
    uint64_t size = info->symbol->size;
    bool is_whole = true;
    for (uint64_t at = size == 3 * WORD ? 2 * WORD : 3 * WORD; at < size && at < MAX_TABLE_BYTES;
         at += 2 * WORD)
        is_whole &= list_under_bases(vtables, word_at(vtables, pointer.value + at), vtable, left);
    return is_whole;
}

static bool is_code(const struct vtables *vtables, struct data_word word)
{
    const struct region *region = image_region_at(vtables->image, word.value);
    return word.import || (region && region->is_code);
}

// Only numbers come before the pointer to it.
static uint64_t find_type_info(struct vtables *vtables, const struct vtable *vtable)
{
    for (uint64_t at = WORD; at < vtable->size; at += WORD) {
        struct data_word word = word_at(vtables, vtable->address + at);
        if (!word.import && map_get(&vtables->type_infos, word.value))
            return word.value;
        if (word.is_relocated)
            break;
    }
    return 0;
}

static void read_all(struct vtables *vtables)
{
    vtables->is_read = true;
    size_t count;
    const struct symbol *symbols = image_own_symbols(vtables->image, &count);
    note_symbols(vtables, symbols, count);
    symbols = image_debug_symbols(vtables->image, &count);
    note_symbols(vtables, symbols, count);
    drop_repeats(vtables);

    scoped_map by_name = {0};
    vec_each (vtable, &vtables->all) {
        struct vtable *namesake = map_get_text(&by_name, vtable->name);
        if (namesake)
            namesake->shares_name = vtable->shares_name = true;
        map_put_text(&by_name, vtable->name, vtable);
        list_under(vtables, vtable->demangled, vtable);
        vtable->type_info = find_type_info(vtables, vtable);
        unsigned left = MAX_ANCESTORS;
        if (!list_under_bases(vtables, (struct data_word){.value = vtable->type_info}, vtable,
                              &left))
            vec_push(&vtables->unexplained, vtable);
    }
}

void vtables_find_kin(struct vtables *vtables, const char *name, struct vtable_list *found)
{
    if (!vtables->is_read)
        read_all(vtables);
    const struct vtable_list *listed =
        map_get(&vtables->by_fingerprint, spelling_fingerprint(name));
    listed = listed ? listed : map_get(&vtables->by_bare_name, bare_key(name));
    scoped_map seen = {0};
    uint64_t own = bare_key(name);
    for (int wants_own = 1; listed && wants_own >= 0; wants_own--) {
        vec_each (vtable, listed) {
            if (map_get(&seen, (*vtable)->address) ||
                (wants_own && bare_key((*vtable)->name) != own))
                continue;
            map_put(&seen, (*vtable)->address, *vtable);
            vec_push(found, *vtable);
        }
    }
}

void vtables_add_unexplained(const struct vtables *vtables, struct vtable_list *found)
{
    if (vtables->unexplained.count > MAX_UNEXPLAINED)
        return;
    scoped_map seen = {0};
    vec_each (vtable, found)
        map_put(&seen, (*vtable)->address, *vtable);
    vec_each (vtable, &vtables->unexplained)
        if (!map_get(&seen, (*vtable)->address))
            vec_push(found, *vtable);
}

static bool is_method_of(struct arena *arena, const struct symbol *symbol, const char *class)
{
    const char *name = demangle(arena, symbol->name).name;
    return spelling_starts_with(name, class) && spelling_starts_with(name + strlen(class), "::");
}

// The class of `this` in the function at `address`, if that is a method of the table's class.
static const struct type *class_by_method(struct vtables *vtables, const struct vtable *vtable,
                                          uint64_t address)
{
    const struct function *function = image_function_at(vtables->image, address);
    if (!function || function->address != address || !function->symbol_count)
        return NULL;
    scoped_arena arena = {0};
    for (uint32_t i = 0; i < function->symbol_count; i++)
        if (!is_method_of(&arena, function->symbols[i], vtable->demangled))
            return NULL;
    const struct described_function *described =
        debug_info_find_function(vtables->debug_info, address, function->symbols[0]->name);
    const struct signature *signature = described ? &described->signature : NULL;
    if (!signature || !signature->parameter_count || !signature->parameters[0].is_this ||
        !type_is_pointer(signature->parameters[0].type))
        return NULL;
    const struct type *class = type_strip(type_strip(signature->parameters[0].type)->target);
    return class->name && bare_key(class->name) == bare_key(vtable->name) ? class : NULL;
}

// A method leads to the very unit, and needs no spelling to agree. A search by name may read all.
static const struct type *find_class(struct vtables *vtables, const struct vtable *vtable)
{
    for (uint64_t at = HEAD_BYTES; at < vtable->size; at += WORD) {
        struct data_word word = word_at(vtables, vtable->address + at);
        const struct type *class = !word.import && is_code(vtables, word)
                                       ? class_by_method(vtables, vtable, word.value)
                                       : NULL;
        if (class)
            return class;
    }
    if (vtable->shares_name)
        return NULL;
    const struct type *class = debug_info_find_type(vtables->debug_info, 0, vtable->name);
    return class && class->name && strcmp(class->name, vtable->demangled) == 0 ? class : NULL;
}

const struct type *vtables_class(struct vtables *vtables, struct vtable *vtable)
{
    if (!vtable->is_class_sought) {
        vtable->is_class_sought = true;
        const struct type *class = find_class(vtables, vtable);
        vtable->class =
            class && class->kind == TYPE_STRUCT && type_is_complete(class) ? class : NULL;
    }
    return vtable->class;
}

// Without type information the second word of a head is 0, as some offsets are. The head is then
// known by the function after it.
uint64_t vtables_address_point(struct vtables *vtables, const struct vtable *vtable,
                               uint64_t offset, bool has_virtual_bases)
{
    if (!offset && !has_virtual_bases)
        return vtable->address + HEAD_BYTES;
    for (uint64_t at = HEAD_BYTES; at <= vtable->size; at += WORD) {
        uint64_t point = vtable->address + at;
        struct data_word to_top = word_at(vtables, point - HEAD_BYTES);
        struct data_word type_info = word_at(vtables, point - WORD);
        if (to_top.value == -offset && !to_top.is_relocated && !type_info.import &&
            type_info.value == vtable->type_info &&
            (vtable->type_info || at == vtable->size || is_code(vtables, word_at(vtables, point))))
            return point;
    }
    return 0;
}

bool vtables_read_offset(struct vtables *vtables, const struct vtable *vtable, uint64_t point,
                         uint64_t distance, uint64_t *offset)
{
    struct data_word word;
    if (distance <= HEAD_BYTES || point < vtable->address || distance > point - vtable->address ||
        !relocations_read_word(&vtables->relocations, point - distance, &word) || word.is_relocated)
        return false;
    *offset = word.value;
    return true;
}
