#include "types/dwarf.h"

#include <string.h>

enum { MAX_ORIGINS = 8 };

bool die_has_flag(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    bool flag = false;
    return dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) == 0 && flag;
}

bool die_number(Dwarf_Die *die, unsigned attribute, uint64_t *number)
{
    Dwarf_Attribute found;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), number) == 0;
}

const char *die_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return snapshot_load_text(dwarf_formstring(dwarf_attr_integrate(die, attribute, &found)));
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), target);
}

// Go writes an expression as a block, which libdw refuses from DWARF 4 on. A short one has the same
// bytes in both forms.
Dwarf_Attribute *die_location(Dwarf_Die *die, unsigned attribute, Dwarf_Attribute *found)
{
    Dwarf_Block block;
    if (!dwarf_attr(die, attribute, found))
        return NULL;
    if (found->form == DW_FORM_block1 && dwarf_formblock(found, &block) == 0 &&
        block.length <= INT8_MAX)
        found->form = DW_FORM_exprloc;
    return found;
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
    Dwarf_Die origin = *die, next;
    Dwarf_Attribute found;
    for (int i = 0; i < MAX_ORIGINS; i++) {
        if (!dwarf_formref_die(dwarf_attr(&origin, DW_AT_abstract_origin, &found), &next))
            break;
        origin = next;
    }
    return origin;
}

enum language die_language(Dwarf_Die *die, enum language otherwise)
{
    // DWARF 6 gives these out already, and elfutils 0.188 does not have them.
    enum { LANG_CXX_17 = 0x2a, LANG_CXX_20 = 0x2b, LANG_C_17 = 0x2c };
    Dwarf_Die root;
    switch (dwarf_diecu(die, &root, NULL, NULL) ? dwarf_srclang(&root) : -1) {
    case -1:
        return otherwise;
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case LANG_C_17:
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_CXX_17:
    case LANG_CXX_20:
        return LANGUAGE_CXX;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    default:
        return LANGUAGE_OTHER;
    }
}

bool die_is_record(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool producer_optimises(const char *producer)
{
    const char *level = NULL;
    for (const char *at = producer; at && (at = strstr(at, " -O")); at++)
        level = at;
    return level && level[3] != '0';
}

bool operation_names_register(const Dwarf_Op *operation, uint64_t *reg)
{
    *reg =
        operation->atom == DW_OP_regx ? operation->number : operation->atom - (uint64_t)DW_OP_reg0;
    return operation->atom == DW_OP_regx || *reg < 32;
}

// dwarf_decl_file() of elfutils 0.188 aborts in a split unit, and takes clang's file 0 for none.
const char *die_declaring_file(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die root;
    Dwarf_Files *files;
    Dwarf_Half version;
    size_t count;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &root, &version, NULL, NULL, NULL, NULL, NULL) ||
        (!index && version < 5) || dwarf_getsrcfiles(&root, &files, &count) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}
