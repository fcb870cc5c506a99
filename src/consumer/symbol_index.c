#include "consumer/symbol_index.h"

#include "plan/folds.h"

#include <string.h>

// Among the names of one address, the lowest is shown.
static uint32_t privacy_of(const struct symbol *symbol)
{
    uint32_t rank = !symbol->is_dynamic;
    rank = rank << 1 | symbol->is_old_version;
    rank = rank << 1 | (symbol->binding == STB_LOCAL);
    rank = rank << 8 | (uint8_t)strspn(symbol->name, "_");
    return rank << 16 | (uint16_t)strlen(symbol->name);
}

// An IFUNC's address is that of its resolver, and a thread-local's is an offset. Data of no size
// only marks where something else starts or ends, and what is at 0 is not loaded.
static void add_symbols(struct symbol_index *index, const struct symbol *symbols, size_t count)
{
    vec_reserve(index, index->count + count);
    for (const struct symbol *symbol = symbols; count--; symbol++) {
        bool is_function = symbol->type == STT_FUNC;
        uint64_t size = is_function && !symbol->size ? 1 : symbol->size;
        if ((is_function || symbol->type == STT_OBJECT) && size && symbol->address &&
            symbol->address >= index->start && symbol->address < index->end &&
            size <= index->end - symbol->address)
            vec_push(index, (struct indexed_symbol){symbol->address, size, symbol->name, symbol,
                                                    is_function, false, NULL});
    }
}

struct symbol_index *symbol_index_new(struct image *image, uint32_t number)
{
    struct symbol_index *index = xcalloc(1, sizeof *index);
    *index = (struct symbol_index){.number = number, .start = UINT64_MAX};
    const struct image_facts *facts = image_facts(image);
    for (size_t i = 0; i < facts->segment_count; i++) {
        const Elf64_Phdr *segment = &facts->segments[i];
        uint64_t end = segment->p_vaddr + segment->p_memsz;
        if (segment->p_type != PT_LOAD)
            continue;
        index->start = segment->p_vaddr < index->start ? segment->p_vaddr : index->start;
        index->end = end > index->end ? end : index->end;
    }
    index->start = index->start < index->end ? index->start : index->end;

    index->linker_may_fold = facts->linker_may_fold;
    index->own_symbols = image_own_symbols(image, &index->own_count);
    index->debug_symbols = image_debug_symbols(image, &index->debug_count);
    return index;
}

void symbol_index_free(struct symbol_index *index)
{
    vec_fini(index);
    free(index);
}

static bool is_preferred(const struct indexed_symbol *symbol, const struct indexed_symbol *other)
{
    if (symbol->size != other->size)
        return symbol->size > other->size;
    uint32_t privacy = privacy_of(symbol->source), other_privacy = privacy_of(other->source);
    if (privacy != other_privacy)
        return privacy < other_privacy;
    return strcmp(symbol->name, other->name) < 0;
}

static void merge(const struct symbol_index *index, struct indexed_symbol *kept,
                  const struct indexed_symbol *added)
{
    const struct symbol *rivals[] = {kept->rival, kept->source, added->source};
    if (is_preferred(added, kept))
        *kept = *added;
    kept->rival = NULL;
    for (size_t i = 0; index->linker_may_fold && !kept->rival && i < COUNT_OF(rivals); i++)
        if (rivals[i] && folds_may_be_distinct(kept->source, rivals[i]))
            kept->rival = rivals[i];
}

// Leaves no two that overlap, so an address has one name.
static void sort(struct symbol_index *index)
{
    add_symbols(index, index->own_symbols, index->own_count);
    add_symbols(index, index->debug_symbols, index->debug_count);
    ADDRESS_SORT(index);
    size_t kept = 0;
    vec_each (symbol, index) {
        struct indexed_symbol *last = kept ? &index->items[kept - 1] : NULL;
        if (!last || symbol->address - last->address >= last->size)
            index->items[kept++] = *symbol;
        else if (symbol->address == last->address)
            merge(index, last, symbol);
    }
    index->count = kept;
    index->is_sorted = true;
}

struct indexed_symbol *symbol_index_find(struct symbol_index *index, uint64_t address,
                                         uint64_t *start, uint64_t *end)
{
    if (!index->is_sorted)
        sort(index);
    size_t rank = ADDRESS_RANK(index->items, index->count, address);
    *start = rank ? index->items[rank - 1].address + index->items[rank - 1].size : index->start;
    *end = rank < index->count ? index->items[rank].address : index->end;
    if (!rank || address >= *start)
        return NULL;
    struct indexed_symbol *holder = &index->items[rank - 1];
    *start = holder->address;
    *end = holder->address + holder->size;
    return holder;
}
