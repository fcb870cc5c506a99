#include "image/lines.h"

#include "image/go_table.h"
#include "image/internal.h"

// dwarf_addrdie() relies on .debug_aranges, which clang does not write.
static void read_unit_ranges(struct image *image)
{
    Dwarf *dwarf = image_dwarf(image);
    Dwarf_Die unit;
    uint8_t type = 0;
    for (Dwarf_CU *next = NULL;
         dwarf && dwarf_get_units(dwarf, next, &next, NULL, &type, &unit, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; type && (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;)
            if (start && start < end) // code that the linker dropped is at 0
                vec_push(&image->unit_ranges, (struct unit_range){start, end, unit});
    }
    ADDRESS_SORT(&image->unit_ranges);
}

bool lines_find_unit(struct image *image, uint64_t address, Dwarf_Die *unit)
{
    if (!image->are_units_read)
        read_unit_ranges(image);
    image->are_units_read = true;
    size_t rank = ADDRESS_RANK(image->unit_ranges.items, image->unit_ranges.count, address);
    if (!rank || address >= image->unit_ranges.items[rank - 1].end)
        return false;
    *unit = image->unit_ranges.items[rank - 1].unit;
    return true;
}

const char *lines_find(struct image *image, uint64_t address, int *line)
{
    Dwarf_Die unit;
    Dwarf_Line *row =
        lines_find_unit(image, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;
    const char *path = row && dwarf_lineno(row, line) == 0 ? dwarf_linesrc(row, NULL, NULL) : NULL;
    if (!path && image->facts.is_go) {
        struct go_table table = go_table_open(image);
        path = go_table_line(&table, address, line);
    }
    return image_is_stale(image) ? NULL : path;
}
