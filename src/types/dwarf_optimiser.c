// What an optimiser could see and do: how a unit was compiled, and which variables have a frame's
// slots.
#include "types/dwarf.h"

#include <gelf.h>
#include <string.h>

enum { MAX_NESTING = 256 };

// LLVM's DWARF does not show link-time optimisation, but the name of the merged object does.
static bool has_merged_object(struct image *image)
{
    Elf *elf = dwarf_getelf(image_dwarf(image));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; i < (int)header.sh_info && gelf_getsym(data, i, &symbol); i++) {
            const char *name = GELF_ST_TYPE(symbol.st_info) == STT_FILE
                                   ? elf_strptr(elf, header.sh_link, symbol.st_name)
                                   : NULL;
            if (name && strcmp(name, "ld-temp.o") == 0)
                return true;
        }
    }
    return false;
}

// gcc lists its options, unless it is told not to.
static bool may_drop_stores(const char *producer)
{
    const char *level = NULL;
    for (const char *at = producer; (at = strstr(at, " -O")); at++)
        level = at + strlen(" -O");
    return level ? *level != '0' && *level != 'g' : !strstr(producer, " -");
}

static const struct compilation_unit *describe(struct debug_info *info, struct dwarf_unit *unit)
{
    struct compilation_unit *found = arena_new(&info->arena, struct compilation_unit);
    const char *producer = die_text(unit_root(unit), DW_AT_producer);
    producer = producer ? producer : "";
    found->is_llvm = strstr(producer, "clang ");
    if (found->is_llvm && !info->has_sought_merging) {
        info->has_sought_merging = true;
        info->is_merged = has_merged_object(info->image);
    }
    // rustc deals a crate's functions out to units, and optimises across them.
    found->sees_whole_image = strstr(producer, "GNU GIMPLE") || strstr(producer, "rustc ") ||
                              (found->is_llvm && info->is_merged);
    found->may_drop_stores = found->is_llvm || found->sees_whole_image || may_drop_stores(producer);
    found->trusts_exports = found->is_llvm || strstr(producer, "-fno-semantic-interposition");
    return found;
}

const struct compilation_unit *debug_info_find_unit(struct debug_info *info, uint64_t address)
{
    struct dwarf_unit *unit = units_find(info, address);
    if (unit && !unit->description)
        unit->description = describe(info, unit);
    return unit ? unit->description : NULL;
}

void debug_info_list_unit_code(struct debug_info *info, uint64_t address, struct addresses *bounds)
{
    const struct dwarf_unit *unit = units_find(info, address);
    Dwarf_Die root;
    Dwarf_Addr base, start, end;
    if (!unit || dwarf_cu_info(unit->cu, NULL, NULL, &root, NULL, NULL, NULL, NULL) != 0)
        return;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&root, at, &base, &start, &end)) > 0;) {
        if (start > 1 && start < end) {
            vec_push(bounds, start);
            vec_push(bounds, end);
        }
    }
}

// The line of `scope` that the instruction at `address` belongs to, or 0.
static uint64_t find_line(struct debug_info *info, Dwarf_Die *scope, uint64_t address, int depth)
{
    uint64_t call_line = 0;
    die_each_child (child, scope) {
        if (depth == MAX_NESTING || scope_contact(child, address) != CONTACT_HOLDS)
            continue;
        if (dwarf_tag(child) == DW_TAG_lexical_block)
            return find_line(info, child, address, depth + 1);
        die_number(child, DW_AT_call_line, &call_line);
        return call_line;
    }
    struct dwarf_unit *unit = units_find(info, address);
    Dwarf_Die root;
    int line;
    return unit && dwarf_cu_info(unit->cu, NULL, NULL, &root, NULL, NULL, NULL, NULL) == 0 &&
                   dwarf_lineno(dwarf_getsrc_die(&root, address), &line) == 0
               ? (uint64_t)line
               : 0;
}

// A variable may have the slot of a temporary from an earlier line of its block.
static bool is_declared_later(struct debug_info *info, Dwarf_Die *scope, Dwarf_Die *variable,
                              uint64_t address)
{
    uint64_t line = find_line(info, scope, address, 0), declared;
    return line && die_number(variable, DW_AT_decl_line, &declared) && line < declared;
}

// Most variables are in registers or computed, and to find out from what would cost far more.
static bool may_be_in_frame(Dwarf_Die *variable, uint64_t address)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation_addr(&location, address, &ops, &count, 1) != 1 || !count)
        return false;
    return ops[count - 1].atom != DW_OP_stack_value &&
           (ops->atom == DW_OP_fbreg || (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31));
}

void debug_info_list_lasting(struct debug_info *info, uint64_t earlier, uint64_t address,
                             struct lasting_variables *variables)
{
    Dwarf_Die *function = units_find_function(info, address, NULL);
    if (!function)
        return;
    Dwarf_Die scope = *function, inner = scope;
    for (int depth = 0; depth < MAX_NESTING && inner.addr; depth++, scope = inner) {
        inner.addr = NULL;
        die_each_child (child, &scope) {
            int tag = dwarf_tag(child);
            if (scope_contact(child, address) == CONTACT_HOLDS &&
                scope_contact(child, earlier) == CONTACT_HOLDS)
                inner = *child;
            if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
                !may_be_in_frame(child, address))
                continue;
            Dwarf_Die origin = die_origin(child);
            const struct type *type = types_of(info, child, die_language(&origin, LANGUAGE_CXX));
            struct code_point point = {.function = function, .address = address};
            struct value value = locations_read(info, child, type, point).value;
            value.name = die_text(child, DW_AT_name);
            if (value.place.address &&
                (tag != DW_TAG_variable || !is_declared_later(info, &scope, child, earlier)))
                vec_push(variables, value);
        }
    }
}
