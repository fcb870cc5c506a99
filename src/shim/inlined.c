#include "shim/inlined.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { MAX_DEPTH = 256 };

static void add_copy(Dwarf_Die *copy, struct inlined_copies *copies)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(copy, DW_AT_linkage_name, &attribute));
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; name && (at = dwarf_ranges(copy, at, &base, &start, &end)) > 0;)
        if (start < end)
            vec_push(copies, (struct symbol){name, start, end - start, .type = STT_FUNC});
}

static void search(Dwarf_Die *parent, int depth, struct inlined_copies *copies)
{
    Dwarf_Die die;
    if (depth == MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
            add_copy(&die, copies);
        search(&die, depth + 1, copies);
    } while (dwarf_siblingof(&die, &die) == 0);
}

void inlined_list(struct image *image, struct inlined_copies *copies)
{
    Dwarf *dwarf = image_dwarf(image);
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        search(&root, 0, copies);
}
