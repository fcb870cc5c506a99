// Functions come from two sources, neither complete: symbols, which stripping removes, and unwind
// entries, which hand-written code lacks.
#include "image/cursor.h"
#include "image/internal.h"

#include <string.h>

// One reason to think that a function starts at an address.
struct start {
    uint64_t address, size;
    const struct symbol *symbol; // NULL for an unwind entry
};

struct starts {
    VEC_OF(struct start);
};

static bool is_code(const struct image *image, uint64_t address)
{
    const struct region *region = image_region_at(image, address);
    return region && region->is_code && strncmp(region->name, ".plt", strlen(".plt")) != 0 &&
           strcmp(region->name, ".iplt") != 0;
}

static void add_symbols(const struct image *image, const struct symbol *symbols, size_t count,
                        struct starts *starts)
{
    vec_reserve(starts, starts->count + count);
    for (const struct symbol *symbol = symbols; count--; symbol++) {
        bool may_be_function =
            symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC || symbol->type == STT_NOTYPE;
        if (may_be_function && is_code(image, symbol->address))
            vec_push(starts, (struct start){symbol->address, symbol->size, symbol});
    }
}

// Until it is bound, the first slot after the loader's three points into the PLT.
static uint64_t address_in_plt(const struct image *image)
{
    if (!image_dynamic_value(image, DT_JMPREL))
        return 0;
    struct byte_cursor slot =
        cursor_at(image, image_dynamic_value(image, DT_PLTGOT) + 3 * sizeof(uint64_t));
    return cursor_unsigned(&slot, sizeof(uint64_t));
}

static void add_unwind_entries(struct image *image, struct starts *starts)
{
    uint64_t plt = address_in_plt(image);
    size_t count = 0;
    const struct unwind_entry *entry = unwind_entries(image, &count);
    vec_reserve(starts, starts->count + count);
    for (; count--; entry++) {
        // Unwinders look up the byte before a return address, so the entry of the code that signal
        // handlers return to starts a byte early.
        uint64_t lead = entry->is_signal_frame && entry->address % 2 && entry->size > 1;
        if (is_code(image, entry->address) && plt - entry->address >= entry->size)
            vec_push(starts, (struct start){entry->address + lead, entry->size - lead, NULL});
    }
}

// Lower is more public.
static size_t privacy(const struct symbol *symbol)
{
    size_t rank = !symbol->is_dynamic;
    rank = rank << 1 | symbol->is_old_version;
    rank = rank << 1 | (symbol->type == STT_NOTYPE || !symbol->size);
    rank = rank << 1 | (symbol->binding == STB_LOCAL);
    rank = rank << 8 | (uint8_t)strspn(symbol->name, "_");
    return rank << 32 | (uint32_t)strlen(symbol->name);
}

static int compare_publicity(const void *left, const void *right)
{
    const struct symbol *a = *(const struct symbol *const *)left;
    const struct symbol *b = *(const struct symbol *const *)right;
    size_t first = privacy(a), second = privacy(b);
    return first != second ? COMPARE(first, second) : strcmp(a->name, b->name);
}

static int compare_names(const void *left, const void *right)
{
    int order = strcmp((*(const struct symbol *const *)left)->name,
                       (*(const struct symbol *const *)right)->name);
    return order ? order : compare_publicity(left, right);
}

// Orders the names of one function, drops those that repeat, and returns how many are left.
static uint32_t order_names(const struct symbol **names, uint32_t count)
{
    if (count < 2)
        return count;
    if (count == 2 && strcmp(names[0]->name, names[1]->name) == 0) { // from .dynsym and .symtab
        names[0] = names[compare_publicity(&names[0], &names[1]) > 0];
        return 1;
    }
    qsort(names, count, sizeof(const struct symbol *), compare_names);
    uint32_t kept = 1;
    for (uint32_t i = 1; i < count; i++)
        if (strcmp(names[i]->name, names[kept - 1]->name) != 0)
            names[kept++] = names[i];
    qsort(names, kept, sizeof(const struct symbol *), compare_publicity);
    return kept;
}

// Makes one function of the starts at one address. A label that assembly code left without a type
// counts only if it is global or sized, and it and an unwind entry only outside other functions.
static bool merge(const struct start *starts, size_t count, bool is_inside,
                  const struct symbol **names, struct function *function)
{
    *function = (struct function){.address = starts->address, .symbols = names};
    bool is_function = false;
    uint64_t unwind_size = 0;
    for (const struct start *start = starts; start < starts + count; start++) {
        const struct symbol *symbol = start->symbol;
        if (!symbol) {
            unwind_size = start->size;
            is_function |= !is_inside;
            continue;
        }
        names[function->symbol_count++] = symbol;
        function->size = start->size > function->size ? start->size : function->size;
        is_function |= symbol->type != STT_NOTYPE ||
                       (!is_inside && (symbol->binding != STB_LOCAL || symbol->size));
    }
    function->size = function->size ? function->size : unwind_size;
    function->symbol_count = order_names(names, function->symbol_count);
    return is_function;
}

static void guess_sizes(const struct image *image, struct function_table *table)
{
    vec_each (function, table) {
        if (function->size)
            continue;
        const struct region *region = image_region_at(image, function->address);
        uint64_t end = region->address + region->size;
        if (function != vec_last(table) && function[1].address < end)
            end = function[1].address;
        function->size = end - function->address;
        function->is_size_guessed = true;
    }
}

static void read_functions(struct image *image, const struct symbol_table *debug_symbols,
                           struct function_table *table)
{
    scoped_vec struct starts starts = {0};
    size_t symbol_count = 0;
    const struct symbol *symbols = image_own_symbols(image, &symbol_count);
    add_symbols(image, symbols, symbol_count, &starts);
    if (debug_symbols)
        add_symbols(image, debug_symbols->items, debug_symbols->count, &starts);
    const struct symbol **names =
        arena_alloc(&image->arena, starts.count + 1, sizeof(const struct symbol *));
    add_unwind_entries(image, &starts);
    ADDRESS_SORT(&starts);

    vec_reserve(table, starts.count);
    uint64_t covered = 0;
    for (size_t first = 0, next = 0; first < starts.count; first = next) {
        uint64_t address = starts.items[first].address;
        while (next < starts.count && starts.items[next].address == address)
            next++;
        struct function function;
        if (!merge(&starts.items[first], next - first, address < covered, names, &function))
            continue;
        const struct region *region = image_region_at(image, address);
        if (function.size > region->address + region->size - address)
            function.size = 0;
        covered = address + function.size > covered ? address + function.size : covered;
        names += function.symbol_count;
        vec_push(table, function);
    }
    guess_sizes(image, table);
    // With some starts missing, a function would seem to reach over its neighbours.
    if (elf_file_is_stale(&image->file) || elf_file_is_stale(&image->debug_file))
        table->count = 0;
    ADDRESS_INDEX_INIT(&table->index, table);
    table->is_read = true;
}

static const struct function_table *own_table(struct image *image)
{
    if (!image->own_functions.is_read)
        read_functions(image, NULL, &image->own_functions);
    return &image->own_functions;
}

static const struct function_table *whole_table(struct image *image)
{
    size_t debug_count = 0;
    image_debug_symbols(image, &debug_count);
    if (!debug_count)
        return own_table(image);
    if (!image->functions.is_read)
        read_functions(image, &image->debug_symbols, &image->functions);
    return &image->functions;
}

const struct function *image_own_functions(struct image *image, size_t *count)
{
    const struct function_table *table = own_table(image);
    *count = table->count;
    return table->items;
}

const struct function *image_functions(struct image *image, size_t *count)
{
    const struct function_table *table = whole_table(image);
    *count = table->count;
    return table->items;
}

static const struct function *find_holder(const struct function_table *table, uint64_t address)
{
    enum { MAX_INNER_FUNCTIONS = 8 };
    size_t rank = ADDRESS_INDEX_RANK(&table->index, table, address);
    for (size_t back = 1; back <= rank && back <= MAX_INNER_FUNCTIONS; back++)
        if (address - table->items[rank - back].address < table->items[rank - back].size)
            return &table->items[rank - back];
    return NULL;
}

const struct function *image_function_at(struct image *image, uint64_t address)
{
    return find_holder(whole_table(image), address);
}

const struct function *image_own_function_at(struct image *image, uint64_t address)
{
    return find_holder(own_table(image), address);
}
