#include "consumer/symbolizer.h"

#include "event/stored.h"
#include "image/lines.h"
#include "types/demangle.h"

#include <string.h>

void symbolizer_fini(struct symbolizer *symbolizer)
{
    map_each (entry, &symbolizer->images)
        image_free(entry->value);
    map_fini(&symbolizer->images);
    map_fini(&symbolizer->named);
}

static struct error *name_place(struct symbolizer *symbolizer, struct sink *sink, int32_t pid,
                                uint64_t place)
{
    uint64_t key[] = {(uint64_t)pid, place};
    struct image *image = map_get(&symbolizer->images, place >> CODE_OBJECT_SHIFT);
    if (!image || map_get_bytes(&symbolizer->named, key, sizeof key))
        return NULL;
    map_put_bytes(&symbolizer->named, key, sizeof key, symbolizer);

    // A return address may already belong to the next line, or the next function.
    uint64_t address = (place & CODE_ADDRESS_MASK) - (place >> CODE_RETURN_BIT & 1);
    const struct function *function = image_function_at(image, address);
    scoped_arena arena = {0};
    int line = 0;
    struct code_name name = {
        .pid = pid, .address = place, .file = lines_find(image, address, &line)};
    name.line = name.file ? (uint32_t)line : 0;
    if (function && function->symbol_count)
        name.function = demangle(&arena, function->symbols[0]->name).name;
    return sink->ops->name_code(sink, &name);
}

struct error *symbolizer_scan(struct symbolizer *symbolizer, struct sink *sink, int32_t pid,
                              const struct event_class *class, const uint8_t *payload, size_t size)
{
    if (!payload_skip(class, payload, payload + size))
        return NULL;
    for (uint32_t i = 0; i < class->field_count; i++) {
        struct stored_value value = stored_field(&class->fields[i], &payload);
        for (uint32_t k = 0; value.layout->kind == LAYOUT_BACKTRACE && k < value.count; k++) {
            uint64_t place;
            memcpy(&place, value.bytes + k * sizeof place, sizeof place);
            TRY(name_place(symbolizer, sink, pid, place));
        }
    }
    return NULL;
}
