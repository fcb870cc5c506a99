#include "consumer/class_registry.h"

#include "abi/packet.h"
#include "abi/pool.h"
#include "abi/value.h"
#include "base/lock.h"
#include "event/goroutine.h"
#include "event/span.h"

#include <string.h>

void class_registry_init(struct class_registry *registry)
{
    *registry = (struct class_registry){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void class_registry_fini(struct class_registry *registry)
{
    map_fini(&registry->ids);
    map_fini(&registry->image_numbers);
    vec_fini(&registry->new_classes);
    map_each (entry, &registry->new_images)
        image_free(entry->value);
    map_fini(&registry->new_images);
    vec_each (change, &registry->new_loads)
        vec_fini(&change->map);
    vec_fini(&registry->new_loads);
    vec_each (symbols, &registry->symbol_indexes)
        symbol_index_free(*symbols);
    vec_fini(&registry->symbol_indexes);
}

static uint32_t find_backtrace(const struct event_class *class)
{
    struct event_class before = *class;
    before.field_count = event_class_find_walk(class);
    struct extent extent = event_class_extent(&before);
    return extent.least == extent.most ? (uint32_t)extent.least : BACKTRACE_AT_VARIES;
}

static struct raw_class describe(const struct event_class *class, struct call_limits limits)
{
    struct extent extent = event_class_extent(class);
    size_t spread = extent.most - extent.least;
    return (struct raw_class){
        .has_backtrace = event_class_find_walk(class) < class->field_count,
        .backtrace_at = find_backtrace(class),
        .has_goroutine = goroutine_is_in(class) || span_has_key(class),
        .is_nested_span = span_is_nested(class),
        .is_keyed_span = span_has_key(class),
        .stored_id = UINT32_MAX,
        .quick_id = PACKET_EXTENDED_ID,
        .least = (uint32_t)(sizeof(struct raw_event) + extent.least),
        .spread = spread < LARGEST_EVENT_BYTES ? (uint32_t)spread : LARGEST_EVENT_BYTES,
        .is_entry = class->kind == EVENT_ENTRY,
        .is_inlined = class->subject && class->subject->is_inlined,
        .class = class,
        .limits = limits,
    };
}

uint32_t class_registry_add(struct class_registry *registry, const struct probe *probe)
{
    HOLD_LOCK(&registry->lock);
    uintptr_t known = (uintptr_t)map_get(&registry->ids, (uintptr_t)probe->on_hit);
    if (known)
        return (uint32_t)known - 1;
    uint32_t id = registry->class_count;
    struct call_limits limits = {probe->slower_than_ns, probe->max_depth,
                                 probe->on_return && probe->on_return->filter};
    vec_push(&registry->new_classes, describe(probe->on_hit, limits));
    vec_last(&registry->new_classes)->has_return = probe->on_return;
    if (probe->on_return)
        vec_push(&registry->new_classes, describe(probe->on_return, limits));
    registry->class_count += probe->on_return ? 2 : 1;
    map_put(&registry->ids, (uintptr_t)probe->on_hit, (void *)((uintptr_t)id + 1));
    __atomic_store_n(&registry->has_news, true, __ATOMIC_RELEASE);
    return id;
}

uint32_t class_registry_add_image(struct class_registry *registry, struct image *image)
{
    const struct image_facts *facts = image_facts(image);
    uint64_t hash = facts->build_id_size ? map_hash(facts->build_id, facts->build_id_size)
                                         : map_hash(facts->path, strlen(facts->path));
    HOLD_LOCK(&registry->lock);
    if (registry->image_numbers.count == CODE_OBJECT_COUNT - 1) {
        image_free(image);
        return 0;
    }
    uint32_t number;
    do
        number = hash++ % CODE_OBJECT_COUNT;
    while (!number || map_get(&registry->image_numbers, number));
    map_put(&registry->image_numbers, number, registry);
    map_put(&registry->new_images, number, image);
    __atomic_store_n(&registry->has_news, true, __ATOMIC_RELEASE);
    return number;
}

void class_registry_add_symbols(struct class_registry *registry, struct symbol_index *symbols)
{
    HOLD_LOCK(&registry->lock);
    vec_push(&registry->symbol_indexes, symbols);
}

void class_registry_add_loads(struct class_registry *registry, const struct load_change *change)
{
    HOLD_LOCK(&registry->lock);
    vec_push(&registry->new_loads, *change);
    __atomic_store_n(&registry->has_news, true, __ATOMIC_RELEASE);
}

void class_registry_take_news(struct class_registry *registry, struct raw_classes *classes,
                              struct map *images, struct load_changes *loads)
{
    HOLD_LOCK(&registry->lock);
    vec_each (class, &registry->new_classes)
        vec_push(classes, *class);
    registry->new_classes.count = 0;
    vec_each (change, &registry->new_loads)
        vec_push(loads, *change);
    registry->new_loads.count = 0;
    map_each (entry, &registry->new_images)
        map_put(images, entry->number, entry->value);
    map_fini(&registry->new_images);
    __atomic_store_n(&registry->has_news, false, __ATOMIC_RELAXED);
}
