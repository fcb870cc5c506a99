#include "event/event.h"

enum { STATE_BYTES = 1, COUNT_BYTES = 4, ADDRESS_BYTES = 8, EXTENDED_BYTES = 18, NAME_BYTES = 16 };

bool place_can_fail(const struct place *place)
{
    for (uint32_t i = 0; place->kind == PLACE_PIECES && i < place->piece_count; i++)
        if (expr_can_fail(place->pieces[i].value))
            return true;
    return place->kind == PLACE_MEMORY;
}

static struct extent fixed(size_t size)
{
    return (struct extent){size, size};
}

static struct extent sum(struct extent a, struct extent b)
{
    return (struct extent){a.least + b.least, a.most + b.most};
}

static struct extent up_to(size_t least, size_t more)
{
    return (struct extent){least, least + more};
}

static struct extent variant_extent(const struct layout *layout)
{
    size_t most = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        size_t own = layout_extent(layout->members[i].layout).most;
        most = own > most ? own : most;
    }
    return up_to(STATE_BYTES + sizeof(uint8_t), most);
}

struct extent layout_extent(const struct layout *layout)
{
    struct extent element = layout->element ? layout_extent(layout->element) : fixed(0);
    struct extent total = fixed(0);
    switch (layout->kind) {
    case LAYOUT_EXTENDED:
        return fixed(EXTENDED_BYTES);
    case LAYOUT_CHARS:
        return fixed(layout->count);
    case LAYOUT_STRUCT:
        for (uint32_t i = 0; i < layout->count; i++)
            total = sum(total, layout_extent(layout->members[i].layout));
        return total;
    case LAYOUT_ARRAY:
        return (struct extent){element.least * layout->count, element.most * layout->count};
    case LAYOUT_STRING:
        return up_to(STATE_BYTES + 1, layout->count);
    case LAYOUT_TEXT:
        return up_to(STATE_BYTES + COUNT_BYTES, layout->count);
    case LAYOUT_SEQUENCE:
        return up_to(STATE_BYTES + COUNT_BYTES, element.most * layout->count);
    case LAYOUT_POINTER:
        return up_to(STATE_BYTES + ADDRESS_BYTES, element.most);
    case LAYOUT_OPTIONAL:
        return up_to(STATE_BYTES, element.most);
    case LAYOUT_VARIANT:
        return variant_extent(layout);
    case LAYOUT_UNAVAILABLE:
        return fixed(STATE_BYTES);
    case LAYOUT_PROCNAME:
        return up_to(STATE_BYTES + 1, NAME_BYTES);
    case LAYOUT_BACKTRACE:
        return up_to(STATE_BYTES + COUNT_BYTES, (size_t)ADDRESS_BYTES * layout->count);
    default:
        return fixed(layout->size);
    }
}

struct extent event_class_extent(const struct event_class *class)
{
    struct extent total = fixed(0);
    for (uint32_t i = 0; i < class->field_count; i++) {
        struct extent value = layout_extent(class->fields[i].layout);
        total = sum(total, class->fields[i].is_checked ? up_to(STATE_BYTES, value.most) : value);
    }
    return total;
}

bool layout_is_verbatim(const struct layout *layout)
{
    size_t stored = 0;
    switch (layout->kind) {
    case LAYOUT_INTEGER:
    case LAYOUT_BOOL:
    case LAYOUT_ENUM:
    case LAYOUT_ADDRESS:
    case LAYOUT_FLOAT:
    case LAYOUT_CHARS:
        return true;
    case LAYOUT_ARRAY:
        return layout_is_verbatim(layout->element) &&
               layout_extent(layout->element).least == layout->element->size;
    case LAYOUT_STRUCT:
        for (uint32_t i = 0; i < layout->count; i++) {
            const struct member *member = &layout->members[i];
            if (member->bit_count || member->offset != stored ||
                !layout_is_verbatim(member->layout))
                return false;
            stored += layout_extent(member->layout).least;
        }
        return true;
    default:
        return false;
    }
}

bool event_class_has_backtrace(const struct event_class *class)
{
    for (uint32_t i = 0; i < class->field_count; i++)
        if (class->fields[i].layout->kind == LAYOUT_BACKTRACE)
            return true;
    return false;
}

uint32_t event_class_find_walk(const struct event_class *class)
{
    for (uint32_t i = 0; i < class->field_count; i++) {
        const struct layout *layout = class->fields[i].layout;
        if (layout->kind == LAYOUT_BACKTRACE && !layout_is_caller(layout))
            return i;
    }
    return class->field_count;
}
