// Location views. Several statements may start at one address, and a variable may change between
// them, so gcc numbers them and gives each range of a location list a first and a last number.
#include "image/cursor.h"
#include "types/dwarf.h"

#include <gelf.h>
#include <string.h>

// libdw has no call for these lists, but has unpacked their section in place.
static Elf_Data *find_lists(Dwarf_CU *cu)
{
    Dwarf_Half version;
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(cu));
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) != 0 ||
        dwarf_cu_info(cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) != 0)
        return NULL;
    const char *wanted = version < 5 ? ".debug_loc" : ".debug_loclists";
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0 && !(header.sh_flags & SHF_COMPRESSED))
            return elf_getdata(section, NULL);
    }
    return NULL;
}

static bool open_views(Dwarf_Die *variable, struct byte_cursor *views)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(variable, DW_AT_GNU_locviews, &attribute), &offset) != 0)
        return false;
    const Elf_Data *lists = find_lists(attribute.cu);
    if (!lists || !lists->d_buf || offset >= lists->d_size)
        return false;
    const uint8_t *bytes = lists->d_buf;
    *views = (struct byte_cursor){.at = bytes + offset, .end = bytes + lists->d_size};
    return true;
}

bool views_are_known(Dwarf_Die *variable, struct code_point point)
{
    Dwarf_Attribute location;
    Dwarf_Block block;
    bool is_list =
        dwarf_attr(variable, DW_AT_location, &location) && dwarf_formblock(&location, &block) != 0;
    return point.has_view && (!is_list || open_views(variable, &(struct byte_cursor){0}));
}

bool views_find_location(Dwarf_Die *variable, Dwarf_Attribute *location, struct code_point point,
                         Dwarf_Op **operations, size_t *count)
{
    struct byte_cursor views;
    if (!point.has_view || !open_views(variable, &views))
        return dwarf_getlocation_addr(location, point.address, operations, count, 1) == 1;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(location, at, &base, &start, &end, operations, count)) > 0;) {
        uint64_t start_view = cursor_uleb128(&views), end_view = cursor_uleb128(&views);
        bool has_begun =
            start < point.address || (start == point.address && start_view <= point.view);
        bool has_ended = end < point.address || (end == point.address && end_view <= point.view);
        if (has_begun && !has_ended)
            return !views.has_failed;
    }
    return false;
}

bool views_agree(Dwarf_Die *variable, struct code_point point)
{
    Dwarf_Attribute location;
    Dwarf_Op *own, *last;
    size_t count;
    return !dwarf_attr(variable, DW_AT_location, &location) ||
           (views_find_location(variable, &location, point, &own, &count) &&
            dwarf_getlocation_addr(&location, point.address, &last, &count, 1) == 1 && own == last);
}
