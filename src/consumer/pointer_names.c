#include "consumer/pointer_names.h"

#include "abi/agent.h"
#include "types/demangle.h"

#include <string.h>

static struct error *tell_symbol(struct sink *sink, const struct symbol_index *index,
                                 const struct indexed_symbol *symbol)
{
    scoped_arena arena = {0};
    struct demangled demangled = demangle(&arena, symbol->name);
    // A part or a clone of a function is not that function. A static variable's number is noise.
    const char *suffix = symbol->is_function ? demangled.clone_suffix : NULL;
    struct symbol_name name = {.object = index->number,
                               .address = symbol->address,
                               .size = symbol->size,
                               .is_function = symbol->is_function,
                               .name = arena_format(&arena, "%s%s", demangled.name, suffix ?: "")};
    const char *other = symbol->rival ? demangle(&arena, symbol->rival->name).name : NULL;
    if (other && strcmp(other, demangled.name) != 0)
        name.name = arena_format(&arena, "%s (or %s)", name.name, other);
    return sink->ops->name_symbol(sink, &name);
}

// `symbol` may be NULL.
static struct error *tell(struct sink *sink, const struct address_space *space,
                          struct residence *residence, struct indexed_symbol *symbol)
{
    if (symbol && !symbol->is_told) {
        symbol->is_told = true;
        TRY(tell_symbol(sink, residence->object.symbols, symbol));
    }
    if (residence->is_told)
        return NULL;
    residence->is_told = true;
    struct object_mapping mapping = address_space_describe(space, residence);
    return sink->ops->note_mapping(sink, &mapping);
}

static void narrow(struct range *range, uint64_t start, uint64_t end)
{
    range->start = start > range->start ? start : range->start;
    range->end = end < range->end ? end : range->end;
}

struct error *pointer_names_tell(struct pointer_names *names, struct sink *sink,
                                 struct address_space *space, uint64_t time_ns,
                                 uint64_t remote_addr)
{
    struct range alike = {0, UINT64_MAX};
    bool is_in_object = false;
    vec_each (residence, space) {
        if (time_ns != ANY_TIME && (time_ns < residence->from_ns || time_ns >= residence->until_ns))
            continue;
        if (remote_addr < residence->start) {
            narrow(&alike, 0, residence->start);
        } else if (remote_addr >= residence->end) {
            narrow(&alike, residence->end, UINT64_MAX);
        } else {
            uint64_t bias = residence->object.bias, start, end;
            struct indexed_symbol *symbol =
                symbol_index_find(residence->object.symbols, remote_addr - bias, &start, &end);
            narrow(&alike, start + bias, end + bias);
            is_in_object = true;
            if (symbol || time_ns == ANY_TIME)
                TRY(tell(sink, space, residence, symbol));
        }
    }
    if (time_ns == ANY_TIME || time_ns < space->settled_ns)
        return NULL;
    struct settled_range *slot =
        is_in_object
            ? &names->in_objects[pointer_names_slot(remote_addr, FINE_SHIFT, FINE_SLOT_BITS)]
            : &names->between_objects[pointer_names_slot(remote_addr, COARSE_SHIFT,
                                                         COARSE_SLOT_BITS)];
    *slot = (struct settled_range){alike.start, alike.end - alike.start, space->version};
    return NULL;
}

struct error *pointer_names_tell_ends(struct pointer_names *names, struct sink *sink)
{
    struct error *error = NULL;
    vec_each (mapping, &names->spaces.ended)
        if (sink && !error)
            error = sink->ops->note_mapping(sink, mapping);
    names->spaces.ended.count = 0;
    return error;
}
