#include "views/symbolic.h"

#include "views/styles.h"

#include <inttypes.h>

static bool add_address(struct strbuf *out, const struct value_origin *origin, uint64_t remote_addr)
{
    uint64_t offset = 0;
    const struct symbol_name *symbol =
        origin->registry ? address_names_find(&origin->registry->address_names, origin->pid,
                                              origin->time_ns, remote_addr, &offset)
                         : NULL;
    if (!symbol)
        return false;
    strbuf_add(out, symbol->is_function ? "" : "&");
    strbuf_add(out, symbol->name);
    if (offset)
        strbuf_format(out, "+%" PRIu64, offset);
    return true;
}

static bool add_pointer(struct strbuf *out, const struct value_origin *origin,
                        const struct stored_value *value)
{
    if (value->layout->kind == LAYOUT_ADDRESS)
        return add_address(out, origin, (uint64_t)stored_integer(value));
    return value->layout->kind == LAYOUT_POINTER && add_address(out, origin, value->address);
}

static uint64_t bits_of(const struct layout *layout, uint64_t number)
{
    return layout->size < sizeof number ? number & ((1ULL << 8 * layout->size) - 1) : number;
}

// The bits that have an enumerator of their own, or 0 unless the enum is one of flags. That takes
// two such bits, and fewer enumerators of several bits than of one. An enum that only counts, as
// {0, 1, 2} and {1, 2, 3, 4} do, is none.
static uint64_t find_flags(const struct layout *layout)
{
    uint64_t flags = 0, small_numbers = 0;
    int combinations = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        uint64_t bits = bits_of(layout, layout->enumerators[i].value);
        small_numbers |= bits < 64 ? 1ULL << bits : 0;
        if (bits & (bits - 1))
            combinations++;
        else
            flags |= bits;
    }
    int flag_count = __builtin_popcountll(flags);
    bool counts_to_two = flags == 3 && (small_numbers & 1);
    bool counts_to_four = flags == 7 && (small_numbers & 1 << 3);
    return flag_count >= 2 && combinations < flag_count && !counts_to_two && !counts_to_four ? flags
                                                                                             : 0;
}

static bool add_flags(struct strbuf *out, const struct value_origin *origin,
                      const struct stored_value *value)
{
    (void)origin;
    const struct layout *layout = value->layout;
    if (layout->kind != LAYOUT_ENUM || layout->size > sizeof(uint64_t) || stored_enumerator(value))
        return false;
    uint64_t left = bits_of(layout, (uint64_t)stored_integer(value));
    if (!(left & find_flags(layout)))
        return false;
    const char *separator = "";
    for (uint32_t i = 0; i < layout->count; i++) {
        uint64_t bit = bits_of(layout, layout->enumerators[i].value);
        if (bit & (bit - 1) || !(left & bit))
            continue;
        strbuf_format(out, "%s%s", separator, layout->enumerators[i].name);
        separator = "|";
        left &= ~bit;
    }
    if (left)
        strbuf_format(out, "|0x%" PRIx64, left);
    return true;
}

static bool add_styled(struct strbuf *out, const struct value_origin *origin,
                       const struct stored_value *value)
{
    return value->layout->style && styles_add(out, value, origin->before);
}

// Each says whether the value is its kind, and adds nothing if not. The first that does counts.
static bool (*const forms[])(struct strbuf *out, const struct value_origin *origin,
                             const struct stored_value *value) = {
    add_styled,
    add_pointer,
    add_flags,
};

bool symbolic_add(struct strbuf *out, const struct value_origin *origin,
                  const struct stored_value *value)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (forms[i](out, origin, value))
            return true;
    return false;
}
