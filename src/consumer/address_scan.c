#include "consumer/address_scan.h"

#include "event/stored.h"

#include <string.h>

enum { STATE_BYTES = 1, COUNT_BYTES = sizeof(uint32_t), WORD = sizeof(uint64_t) };

static bool has_pointers(const struct layout *layout)
{
    for (uint32_t i = 0; i < layout_member_count(layout); i++)
        if (has_pointers(layout->members[i].layout))
            return true;
    return layout->kind == LAYOUT_ADDRESS || layout->kind == LAYOUT_POINTER ||
           (layout->element && has_pointers(layout->element));
}

static bool stores_pointers(const struct event_class *class, const struct field *field)
{
    return class->kind != EVENT_UNWIND && field->role != FIELD_GOROUTINE &&
           !field_is_register(field) && has_pointers(field->layout);
}

bool address_scan_has_pointers(const struct event_class *class)
{
    for (uint32_t i = 0; i < class->field_count; i++)
        if (stores_pointers(class, &class->fields[i]))
            return true;
    return false;
}

struct scan_builder {
    struct address_scan *scan;
    uint32_t skip; // for the next step
};

// Returns its index.
static size_t add_step(struct scan_builder *builder, struct scan_step step)
{
    step.skip = builder->skip;
    builder->skip = 0;
    vec_push(builder->scan, step);
    return builder->scan->count - 1;
}

static void end_body(struct scan_builder *builder, size_t head)
{
    if (builder->skip)
        add_step(builder, (struct scan_step){.op = SCAN_NOTHING});
    builder->scan->items[head].body_count = (uint32_t)(builder->scan->count - head - 1);
}

static void add_value(struct scan_builder *builder, const struct layout *layout);

static void add_body(struct scan_builder *builder, enum scan_op op, uint32_t operand,
                     const struct layout *element)
{
    size_t head = add_step(builder, (struct scan_step){.op = op, .operand = operand});
    add_value(builder, element);
    end_body(builder, head);
}

static void pass_value(struct scan_builder *builder, const struct layout *layout)
{
    struct extent extent = layout_extent(layout);
    if (layout->kind == LAYOUT_STRING) {
        builder->skip += STATE_BYTES;
        add_step(builder, (struct scan_step){.op = SCAN_STRING});
    } else if (extent.least == extent.most) {
        builder->skip += (uint32_t)extent.least;
    } else {
        add_step(builder, (struct scan_step){.op = SCAN_VALUE, .layout = layout});
    }
}

static void add_variant(struct scan_builder *builder, const struct layout *layout)
{
    builder->skip += STATE_BYTES;
    size_t head = add_step(builder, (struct scan_step){.op = SCAN_VARIANT});
    for (uint32_t i = 0; i < layout->count; i++)
        add_body(builder, SCAN_ARRAY, 1, layout->members[i].layout);
    end_body(builder, head);
}

static void add_value(struct scan_builder *builder, const struct layout *layout)
{
    if (layout->kind != LAYOUT_BACKTRACE && !has_pointers(layout)) {
        pass_value(builder, layout);
        return;
    }
    switch (layout->kind) {
    case LAYOUT_ADDRESS:
        add_step(builder, (struct scan_step){.op = SCAN_POINTER});
        break;
    case LAYOUT_BACKTRACE:
        builder->skip += STATE_BYTES;
        add_step(builder, (struct scan_step){.op = SCAN_PLACES});
        break;
    case LAYOUT_STRUCT:
        for (uint32_t i = 0; i < layout->count; i++)
            add_value(builder, layout->members[i].layout);
        break;
    case LAYOUT_ARRAY:
        add_body(builder, SCAN_ARRAY, layout->count, layout->element);
        break;
    case LAYOUT_SEQUENCE:
        builder->skip += STATE_BYTES;
        add_body(builder, SCAN_SEQUENCE, 0, layout->element);
        break;
    case LAYOUT_POINTER:
        builder->skip += STATE_BYTES;
        add_step(builder, (struct scan_step){.op = SCAN_POINTER});
        add_body(builder, SCAN_IF_OK, STATE_BYTES + WORD, layout->element);
        break;
    case LAYOUT_OPTIONAL:
        builder->skip += STATE_BYTES;
        add_body(builder, SCAN_IF_OK, STATE_BYTES, layout->element);
        break;
    case LAYOUT_VARIANT:
        add_variant(builder, layout);
        break;
    default:
        pass_value(builder, layout);
    }
}

static void add_field(struct scan_builder *builder, const struct event_class *class,
                      const struct field *field)
{
    size_t head = 0;
    if (field->is_checked) {
        builder->skip += STATE_BYTES;
        head = add_step(builder, (struct scan_step){.op = SCAN_IF_OK, .operand = STATE_BYTES});
    }
    if (field->layout->kind == LAYOUT_BACKTRACE || stores_pointers(class, field))
        add_value(builder, field->layout);
    else
        pass_value(builder, field->layout);
    if (field->is_checked)
        end_body(builder, head);
}

// Drops the steps after the last that finds anything, but leaves each body whole.
static void trim(struct address_scan *scan)
{
    size_t needed = scan->count, kept = 0;
    while (needed && scan->items[needed - 1].op != SCAN_POINTER &&
           scan->items[needed - 1].op != SCAN_PLACES)
        needed--;
    while (kept < needed)
        kept += 1 + scan->items[kept].body_count;
    scan->count = kept;
}

struct address_scan *address_scan_new(const struct event_class *class)
{
    if (!address_scan_has_pointers(class) && !event_class_has_backtrace(class))
        return NULL;
    struct address_scan *scan = xcalloc(1, sizeof *scan);
    struct scan_builder builder = {.scan = scan};
    for (uint32_t i = 0; i < class->field_count; i++)
        add_field(&builder, class, &class->fields[i]);
    trim(scan);
    scan->is_flat = true;
    vec_each (step, scan)
        scan->is_flat &= step->op == SCAN_POINTER;
    return scan;
}

void address_scan_free(struct address_scan *scan)
{
    vec_fini(scan);
    free(scan);
}

// Says whether the number was there.
static inline bool read_number(const uint8_t **at, const uint8_t *end, void *number, size_t size)
{
    if ((size_t)(end - *at) < size)
        return false;
    memcpy(number, *at, size);
    *at += size;
    return true;
}

static const uint8_t *visit_places(const uint8_t *at, const uint8_t *end,
                                   struct address_visitor *visitor)
{
    uint32_t count;
    if (!read_number(&at, end, &count, COUNT_BYTES) || count > (size_t)(end - at) / WORD)
        return NULL;
    for (uint64_t place; count-- && read_number(&at, end, &place, WORD);)
        visitor->place(visitor, place);
    return at;
}

static const uint8_t *skip_value(const struct layout *layout, const uint8_t *at, const uint8_t *end)
{
    struct event_class alone = {.fields = &(struct field){.layout = layout}, .field_count = 1};
    return payload_skip(&alone, at, end);
}

// The step of that index in the body of a SCAN_VARIANT, or NULL.
static const struct scan_step *find_alternative(const struct scan_step *variant, uint8_t index)
{
    const struct scan_step *step = variant + 1, *last = step + variant->body_count;
    for (; index && step < last; index--)
        step += 1 + step->body_count;
    return step < last ? step : NULL;
}

// Returns where the steps end, or NULL if they pass `end`.
static const uint8_t *run(const struct scan_step *step, size_t count, const uint8_t *at,
                          const uint8_t *end, struct address_visitor *visitor)
{
    for (const struct scan_step *last = step + count; at && step < last;
         step += 1 + step->body_count) {
        if ((size_t)(end - at) < step->skip)
            return NULL;
        at += step->skip;
        uint64_t remote_addr;
        uint32_t times = 0;
        switch (step->op) {
        case SCAN_POINTER:
            if (!read_number(&at, end, &remote_addr, WORD))
                return NULL;
            visitor->pointer(visitor, remote_addr);
            break;
        case SCAN_PLACES:
            at = visit_places(at, end, visitor);
            break;
        case SCAN_STRING:
            at = memchr(at, 0, (size_t)(end - at));
            at = at ? at + 1 : NULL;
            break;
        case SCAN_VALUE:
            at = skip_value(step->layout, at, end);
            break;
        case SCAN_IF_OK:
            times = *(at - step->operand) == VALUE_OK;
            break;
        case SCAN_ARRAY:
            times = step->operand;
            break;
        case SCAN_SEQUENCE:
            if (!read_number(&at, end, &times, COUNT_BYTES) || times > (size_t)(end - at))
                return NULL;
            break;
        case SCAN_VARIANT: {
            if (at == end)
                return NULL;
            const struct scan_step *held = find_alternative(step, *at++);
            at = held ? run(held + 1, held->body_count, at, end, visitor) : at;
            break;
        }
        case SCAN_NOTHING:
            break;
        }
        while (at && times--)
            at = run(step + 1, step->body_count, at, end, visitor);
    }
    return at;
}

void address_scan_run(const struct address_scan *scan, const uint8_t *payload, size_t size,
                      struct address_visitor *visitor)
{
    run(scan->items, scan->count, payload, payload + size, visitor);
}
