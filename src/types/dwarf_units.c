// From an address to its unit and its function. clang writes no .debug_aranges, so the units' own
// ranges are the index.
#include "image/split_units.h"
#include "types/dwarf_go.h"

#include <string.h>

enum { MAX_NESTING = 64 };

struct debug_info *debug_info_new(struct image *image)
{
    struct debug_info *info = xcalloc(1, sizeof *info);
    info->image = image;
    return info;
}

void debug_info_free(struct debug_info *info)
{
    vec_each (unit, &info->units)
        vec_fini(&(*unit)->functions);
    vec_fini(&info->units);
    vec_fini(&info->unit_ranges);
    names_fini(info);
    go_interfaces_free(info->go_index);
    map_fini(&info->types);
    map_fini(&info->inlined);
    map_fini(&info->rust_units);
    map_fini(&info->calls);
    map_fini(&info->tail_callers);
    map_fini(&info->definitions);
    map_fini(&info->defining_units);
    map_fini(&info->callees);
    map_fini(&info->read_callers);
    vec_fini(&info->inlined_functions);
    if (info->frames)
        dwarf_cfi_end(info->frames);
    arena_fini(&info->arena);
    free(info);
}

static void add_ranges(struct code_ranges *ranges, Dwarf_Die *die, void *owner)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end) // linkers leave discarded code at 0 or 1
            vec_push(ranges, (struct code_range){start, end, 0, ranges->count, owner});
}

// Of the units that claim one inline function, the linker kept the code of the first, so that one
// goes where next_holder() looks first.
static int compare_ranges(const void *a, const void *b)
{
    const struct code_range *first = a, *second = b;
    return first->start != second->start ? COMPARE(first->start, second->start)
                                         : COMPARE(second->order, first->order);
}

static void sort_ranges(struct code_ranges *ranges)
{
    vec_sort(ranges, compare_ranges);
    uint64_t reach = 0;
    vec_each (range, ranges)
        range->reach = reach = range->end > reach ? range->end : reach;
}

// The next range that holds `address`, going down from `previous`, or from the top for NULL.
static const struct code_range *next_holder(const struct code_ranges *ranges, uint64_t address,
                                            const struct code_range *previous)
{
    size_t low = 0, high = previous ? (size_t)(previous - ranges->items) : ranges->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low > 0 && ranges->items[low - 1].reach > address; low--)
        if (ranges->items[low - 1].end > address)
            return &ranges->items[low - 1];
    return NULL;
}

void units_load(struct debug_info *info)
{
    Dwarf *dwarf = info->has_units ? NULL : image_dwarf(info->image);
    info->has_units = true;
    if (!dwarf)
        return;
    Dwarf_Die root;
    uint8_t type;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, &type, &root, NULL) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        struct dwarf_unit *unit = arena_new(&info->arena, struct dwarf_unit);
        unit->image = info->image;
        unit->cu = cu;
        vec_push(&info->units, unit);
        add_ranges(&info->unit_ranges, &root, unit);
    }
    sort_ranges(&info->unit_ranges);
}

Dwarf_Die *unit_root(struct dwarf_unit *unit)
{
    if (!unit->root.addr)
        split_units_find_root(unit->image, unit->cu, &unit->root);
    return &unit->root;
}

struct dwarf_unit *units_find(struct debug_info *info, uint64_t address)
{
    units_load(info);
    const struct code_range *range = next_holder(&info->unit_ranges, address, NULL);
    return range ? range->owner : NULL;
}

static void add_functions(struct debug_info *info, struct dwarf_unit *unit, Dwarf_Die *scope,
                          unsigned nesting)
{
    die_each_child (child, scope) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(child, DW_AT_low_pc) || dwarf_hasattr(child, DW_AT_ranges)))
            add_ranges(&unit->functions, child, arena_copy(&info->arena, child, 1, sizeof *child));
        bool may_hold_functions =
            tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || die_is_record(child);
        if (nesting < MAX_NESTING &&
            (tag == DW_TAG_namespace || (may_hold_functions && unit->progress == UNIT_ALL_READ)))
            add_functions(info, unit, child, nesting + 1);
    }
}

static void read_functions(struct debug_info *info, struct dwarf_unit *unit, bool reads_all)
{
    unit->progress = reads_all ? UNIT_ALL_READ : UNIT_TOP_READ;
    unit->functions.count = 0;
    add_functions(info, unit, unit_root(unit), 0);
    sort_ranges(&unit->functions);
}

const struct code_ranges *units_list_functions(struct debug_info *info, struct dwarf_unit *unit)
{
    if (unit->progress != UNIT_ALL_READ)
        read_functions(info, unit, true);
    return &unit->functions;
}

static bool is_named(Dwarf_Die *function, const char *symbol)
{
    const char *name = die_text(function, DW_AT_linkage_name);
    name = name ? name : dwarf_diename(function);
    return name && strcmp(name, symbol) == 0;
}

static Dwarf_Die *find_in_unit(struct debug_info *info, struct dwarf_unit *unit, uint64_t address,
                               const char *symbol)
{
    // Few functions are nested in classes or other functions, and looking there is slow.
    while (!next_holder(&unit->functions, address, NULL) && unit->progress != UNIT_ALL_READ)
        read_functions(info, unit, unit->progress == UNIT_TOP_READ);
    const struct code_range *first = next_holder(&unit->functions, address, NULL);
    for (const struct code_range *range = first;
         symbol && range && (range = next_holder(&unit->functions, address, range));)
        if (is_named(range->owner, symbol))
            return range->owner;
    return first ? first->owner : NULL;
}

Dwarf_Die *units_find_function(struct debug_info *info, uint64_t address, const char *symbol)
{
    units_load(info);
    Dwarf_Die *best = NULL;
    for (const struct code_range *range = NULL;
         (range = next_holder(&info->unit_ranges, address, range));) {
        if (best && (!symbol || is_named(best, symbol)))
            break;
        Dwarf_Die *function = find_in_unit(info, range->owner, address, symbol);
        if (function && (!best || is_named(function, symbol)))
            best = function;
    }
    return best;
}

Dwarf_Frame *units_find_frame(struct debug_info *info, uint64_t address)
{
    if (!info->frames)
        info->frames = dwarf_getcfi_elf(image_elf(info->image));
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(info->frames, address, &frame) != 0 &&
        dwarf_cfi_addrframe(dwarf_getcfi(image_dwarf(info->image)), address, &frame) != 0)
        return NULL;
    return frame;
}

uint64_t function_entry(Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;
    if (dwarf_entrypc(function, &start) == 0 || dwarf_ranges(function, 0, &base, &start, &end) > 0)
        return start;
    return 0;
}

enum contact scope_contact(Dwarf_Die *scope, uint64_t address)
{
    int tag = dwarf_tag(scope);
    if (tag != DW_TAG_lexical_block && tag != DW_TAG_inlined_subroutine)
        return CONTACT_NONE;
    // Where a scope's first statement starts before any of its code, gcc gives it an empty range.
    Dwarf_Addr base, start, end;
    enum contact contact =
        dwarf_entrypc(scope, &start) == 0 && start == address ? CONTACT_EMPTY : CONTACT_NONE;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(scope, at, &base, &start, &end)) > 0;) {
        if (start <= address && address < end)
            return CONTACT_HOLDS;
        if (address == end && contact != CONTACT_EMPTY)
            contact = start == end ? CONTACT_EMPTY : CONTACT_ENDS;
    }
    return contact;
}
