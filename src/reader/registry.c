#include "reader/registry.h"

#include "base/strbuf.h"
#include "event/goroutine.h"
#include "event/span.h"

#include <string.h>

static void add_key_part(struct strbuf *key, const char *text)
{
    strbuf_add(key, text ? text : "");
    strbuf_add_char(key, '\0');
}

// The name of a class is unique, and has the parameter list of a C++ function.
static const char *full_name_of(struct arena *arena, const struct event_class *class)
{
    char *name = arena_strdup(arena, class->name);
    char *suffix = strrchr(name, '_');
    if (suffix && (!strcmp(suffix, "_entry") || !strcmp(suffix, "_return")))
        *suffix = '\0';
    name[strcspn(name, "@")] = '\0'; // what tells copies of a static function apart
    return strstr(name, class->subject->name) ? name : class->subject->name;
}

static const char *describe_folding(struct arena *arena, const struct subject *subject)
{
    const char *first = subject->folded_with[0];
    if (subject->folded_count == 1)
        return arena_format(arena, "folded with %s", first);
    if (subject->folded_count == 2)
        return arena_format(arena, "folded with %s and %s", first, subject->folded_with[1]);
    return arena_format(arena, "folded with %s and %u more", first, subject->folded_count - 1);
}

static struct traced *find_traced(struct registry *registry, const struct event_class *class)
{
    const struct subject *subject = class->subject;
    enum event_kind kind = class->kind == EVENT_RETURN ? EVENT_ENTRY : class->kind;
    scoped_strbuf key = {0};
    strbuf_add_char(&key, (char)kind);
    add_key_part(&key, subject->name);
    add_key_part(&key, subject->object);
    size_t name_length = key.length;
    if (kind == EVENT_ENTRY) { // all the sites of a probe are one
        add_key_part(&key, subject->symbol);
        strbuf_add_char(&key, subject->folded_count ? 'f' : '1');
        if (!subject->is_inlined) // so are a function's inlined copies
            strbuf_add_bytes(&key, &subject->address, sizeof subject->address);
    }
    struct traced *traced = map_get_bytes(&registry->traced_by_identity, key.bytes, key.length);
    if (traced)
        return traced;

    traced = arena_new(&registry->arena, struct traced);
    *traced = (struct traced){.subject = subject,
                              .kind = kind,
                              .index = (uint32_t)registry->traced.count,
                              .full_name = full_name_of(&registry->arena, class)};
    if (subject->folded_count) {
        traced->folding = describe_folding(&registry->arena, subject);
        traced->folded_label =
            arena_format(&registry->arena, "%s (%s)", subject->name, traced->folding);
    }
    vec_push(&registry->traced, traced);
    map_put_bytes(&registry->traced_by_identity, key.bytes, key.length, traced);

    // A function's inlined copies are always marked, and give it no reason to be.
    if (kind == EVENT_ENTRY && subject->is_inlined) {
        traced->has_namesake = true;
        return traced;
    }
    if (subject->folded_count) // nor do calls that may be another function's
        return traced;
    struct traced *namesake = map_get_bytes(&registry->traced_by_name, key.bytes, name_length);
    if (namesake)
        namesake->has_namesake = traced->has_namesake = true;
    map_put_bytes(&registry->traced_by_name, key.bytes, name_length, traced);
    return traced;
}

static struct known_class *new_known_class(struct registry *registry)
{
    enum { BATCH = 64, CACHE_LINE = 64 };
    if (registry->classes.count % BATCH)
        return *vec_last(&registry->classes) + 1;
    char *batch = arena_alloc(&registry->arena, BATCH + 1, sizeof(struct known_class));
    return (void *)(batch + -(uintptr_t)batch % CACHE_LINE);
}

static uint8_t route_of(const struct event_class *class)
{
    if (span_is_nested(class))
        return ROUTE_BY_SPAN;
    if (span_has_key(class))
        return ROUTE_BY_KEY;
    return goroutine_is_in(class) ? ROUTE_BY_GOROUTINE : (uint8_t) class->kind;
}

void registry_declare(struct registry *registry, struct class_table *table,
                      const struct event_class *class)
{
    struct extent extent = event_class_extent(class);
    struct known_class *known = new_known_class(registry);
    *known = (struct known_class){
        .class = class,
        .traced = find_traced(registry, class),
        .kind = (uint8_t) class->kind,
        .route = route_of(class),
        .index = (uint32_t)registry->classes.count,
        .size = (uint32_t)extent.most,
        .has_fixed_size = extent.least == extent.most && extent.most <= UINT32_MAX,
        .is_empty = !extent.most,
        .is_entry_only = class->subject->is_entry_only,
    };
    known->traced_index = known->traced->index;
    if (class->kind == EVENT_ENTRY)
        known->traced->entry_class = known;
    struct known_class *previous = table->count ? *vec_last(table) : NULL;
    if (class->kind == EVENT_RETURN && previous && previous->traced == known->traced)
        previous->return_class = known;
    vec_push(table, known);
    vec_push(&registry->classes, known);
}

void registry_note_cost(struct registry *registry, const struct class_table *table,
                        const struct cost *cost)
{
    switch (cost->kind) {
    case COST_OF_EVENT:
        registry->event_cost_ns = (uint32_t)cost->ns ?: registry->event_cost_ns;
        break;
    case COST_OF_CLASS: {
        const struct known_class *class = table->items[cost->id];
        uint32_t *ns = class->kind == EVENT_RETURN ? &class->traced->return_cost_ns
                                                   : &class->traced->hit_cost_ns;
        *ns = (uint32_t)cost->ns ?: *ns; // a shim writes 0 until it has a sample
        break;
    }
    case COST_OF_WAITS:
        registry->wait_cost_ns = cost->ns;
        break;
    case COST_OF_UNKEPT:
        registry->unkept_cost_ns = cost->ns;
        registry->has_filters = true;
        break;
    }
}

static const char *copy_text(struct registry *registry, const char *text)
{
    return text ? arena_strdup(&registry->arena, text) : NULL;
}

void registry_skip(struct registry *registry, const struct skipped *skipped)
{
    vec_push(&registry->skipped, (struct skipped){copy_text(registry, skipped->function),
                                                  copy_text(registry, skipped->object),
                                                  copy_text(registry, skipped->reason)});
}

void registry_note_untraced(struct registry *registry, const struct untraced *untraced)
{
    vec_push(&registry->untraced,
             (struct untraced){untraced->pid, copy_text(registry, untraced->object),
                               copy_text(registry, untraced->reason)});
}

void registry_name_code(struct registry *registry, const struct code_name *name)
{
    if (registry->shares_code_names && registry_find_code(registry, name->pid, name->address))
        return;
    struct code_name *copy = arena_copy(&registry->arena, name, 1, sizeof *name);
    copy->function = copy_text(registry, name->function);
    copy->file = copy_text(registry, name->file);
    copy->stand_in = copy_text(registry, name->stand_in);
    uint64_t key[] = {registry->shares_code_names ? 0 : (uint32_t)name->pid, name->address};
    map_put_bytes(&registry->code_names, key, sizeof key, copy);
}

const struct code_name *registry_find_code(const struct registry *registry, int32_t pid,
                                           uint64_t address)
{
    uint64_t key[] = {registry->shares_code_names ? 0 : (uint32_t)pid, address};
    uint64_t for_all[] = {0, address};
    return map_get_bytes(&registry->code_names, key, sizeof key)
               ?: map_get_bytes(&registry->code_names, for_all, sizeof for_all);
}

void registry_fini(struct registry *registry)
{
    vec_fini(&registry->classes);
    vec_fini(&registry->traced);
    vec_fini(&registry->skipped);
    vec_fini(&registry->untraced);
    vec_fini(&registry->command);
    map_fini(&registry->traced_by_identity);
    map_fini(&registry->traced_by_name);
    map_fini(&registry->code_names);
    address_names_fini(&registry->address_names);
    arena_fini(&registry->arena);
}
