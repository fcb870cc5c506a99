#include "args/placement.h"

#include "types/demangle.h"

#include <string.h>

struct call_placement placement_new(struct values *values, const struct function *function,
                                    const struct signature *signature)
{
    struct value *all = arena_alloc(&values->arena, signature->parameter_count + 1, sizeof *all);
    for (size_t i = 0; i < signature->parameter_count; i++)
        all[i].type = signature->parameters[i].type;
    struct value *result = &all[signature->parameter_count];
    result->type = signature->result;
    bool has_result = result->type && type_strip(result->type)->kind != TYPE_VOID;
    return (struct call_placement){function, signature, all, has_result ? result : NULL};
}

bool placement_is_clone(struct values *values, const struct function *function)
{
    // Clone suffixes that leave the calling convention as it is.
    static const char *const renamings[] = {".lto_priv", ".localalias", ".llvm", ".__uniq"};
    const char *name = function->symbol_count ? function->symbols[0]->name : "";
    const char *suffix = strchr(name, '.') ? demangle(&values->arena, name).clone_suffix : NULL;
    for (; suffix; suffix = strchr(suffix + 1, '.')) {
        bool is_harmless = suffix[1] >= '0' && suffix[1] <= '9';
        for (size_t i = 0; i < COUNT_OF(renamings); i++)
            is_harmless |= strncmp(suffix, renamings[i], strlen(renamings[i])) == 0;
        if (!is_harmless)
            return true;
    }
    return false;
}

bool placement_is_local(const struct function *function)
{
    for (uint32_t i = 0; i < function->symbol_count; i++)
        if (function->symbols[i]->binding != STB_LOCAL)
            return false;
    return true;
}

void placement_drop_registers(struct value *value, uint64_t registers)
{
    uint64_t all = value_registers(value);
    for (uint32_t i = 0; i < value->place.piece_count; i++) {
        const struct piece *piece = &value->place.pieces[i];
        if (registers &
            value_registers(&(struct value){.place = {PLACE_PIECES, piece, .piece_count = 1}}))
            value->missing_bytes |= value_byte_mask(piece->offset, piece->size);
    }
    if (all && !(all & ~registers))
        *value = (struct value){.type = value->type};
}

struct value placement_integer_argument(struct values *values, unsigned index)
{
    enum { MAX_INDEX = 255 };
    struct value all[MAX_INDEX + 1];
    if (index > MAX_INDEX)
        return (struct value){.type = type_builtin("long")};
    for (unsigned i = 0; i <= index; i++)
        all[i] = (struct value){.type = type_builtin("long")};
    convention_place(&values->arena, (struct dialect){0}, NULL, all, index + 1);
    // Nothing says that the caller passed this many, so the stack may end before it.
    if (all[index].place.kind == PLACE_STACK)
        all[index].place.kind = PLACE_MEMORY;
    return all[index];
}
