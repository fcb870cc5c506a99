#include "consumer/symbolizer.h"

#include "event/stored.h"
#include "image/lines.h"
#include "types/demangle.h"

#include <string.h>

void namer_fini(struct namer *namer)
{
    map_each (entry, &namer->images)
        image_free(entry->value);
    map_fini(&namer->images);
    map_fini(&namer->named);
}

uint32_t namer_add(struct namer *namer, struct image *image)
{
    if (namer->images.count == CODE_OBJECT_COUNT - 1) {
        image_free(image);
        return 0;
    }
    const struct image_facts *facts = image_facts(image);
    uint64_t hash = facts->build_id_size ? map_hash(facts->build_id, facts->build_id_size)
                                         : map_hash(facts->path, strlen(facts->path));
    uint32_t number;
    do
        number = hash++ % CODE_OBJECT_COUNT;
    while (!number || map_get(&namer->images, number));
    map_put(&namer->images, number, image);
    return number;
}

static struct error *name_place(struct namer *namer, struct sink *sink, int32_t pid, uint64_t place)
{
    uint64_t key[] = {(uint64_t)pid, place};
    struct image *image = map_get(&namer->images, place >> CODE_OBJECT_SHIFT);
    if (!image || map_get_bytes(&namer->named, key, sizeof key))
        return NULL;
    map_put_bytes(&namer->named, key, sizeof key, namer);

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

struct error *namer_scan(struct namer *namer, struct sink *sink, int32_t pid,
                         const struct event_class *class, const uint8_t *payload, size_t size)
{
    if (!payload_skip(class, payload, payload + size))
        return NULL;
    for (uint32_t i = 0; i < class->field_count; i++) {
        struct stored_value value = stored_field(&class->fields[i], &payload);
        for (uint32_t k = 0; value.layout->kind == LAYOUT_BACKTRACE && k < value.count; k++) {
            uint64_t place;
            memcpy(&place, value.bytes + k * sizeof place, sizeof place);
            TRY(name_place(namer, sink, pid, place));
        }
    }
    return NULL;
}
