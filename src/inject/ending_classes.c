#include "inject/ending_classes.h"

#include "arch/stubs.h"
#include "event/goroutine.h"
#include "event/span.h"

enum { MAX_TYPE_NAME_BYTES = 1024 };

static struct field hook_field(struct arena *arena, const char *name, const struct layout *layout,
                               unsigned index)
{
    struct piece piece = {stubs_hook_value(arena, index), 0, sizeof(uint64_t)};
    return (struct field){.name = name,
                          .layout = layout,
                          .place = {.kind = PLACE_PIECES,
                                    .pieces = arena_copy(arena, &piece, 1, sizeof piece),
                                    .piece_count = 1}};
}

static const struct event_class *make_class(struct arena *arena, enum probe_action action,
                                            enum event_kind kind, const char *name,
                                            const struct field *fields, uint32_t field_count)
{
    struct subject subject = {.name = name};
    struct event_class class = {.kind = kind,
                                .name = name,
                                .subject = arena_copy(arena, &subject, 1, sizeof subject),
                                .fields = arena_copy(arena, fields, field_count, sizeof *fields),
                                .field_count = field_count,
                                .actions = action};
    return arena_copy(arena, &class, 1, sizeof class);
}

void ending_classes_init(struct ending_classes *classes, struct arena *arena,
                         enum probe_action action)
{
    static const struct layout address = {LAYOUT_ADDRESS, .size = sizeof(uint64_t)};
    static const struct layout name = {LAYOUT_STRING, .size = sizeof(uint64_t),
                                       .count = MAX_TYPE_NAME_BYTES};
    const struct field fields[] = {hook_field(arena, "to", &address, 0),
                                   hook_field(arena, "exception", &name, 1)};
    const struct field go_fields[] = {goroutine_field(), fields[0]};
    const struct field span_fields[] = {span_field(false), fields[0], span_field(true)};
    *classes = (struct ending_classes){
        .jump = make_class(arena, action, EVENT_JUMP, ENDING_CLASS_PREFIX "jump", fields, 0),
        .exception =
            make_class(arena, action, EVENT_UNWIND, ENDING_CLASS_PREFIX "exception", fields, 2),
        .longjmp =
            make_class(arena, action, EVENT_UNWIND, ENDING_CLASS_PREFIX "longjmp", fields, 1),
        .go_jump =
            make_class(arena, action, EVENT_JUMP, ENDING_CLASS_PREFIX "go_jump", go_fields, 1),
        .panic = make_class(arena, action, EVENT_UNWIND, ENDING_CLASS_PREFIX "panic", go_fields, 2),
        .goexit =
            make_class(arena, action, EVENT_UNWIND, ENDING_CLASS_PREFIX "goexit", go_fields, 2),
        .span = make_class(arena, action, EVENT_UNWIND, "span_abandoned", span_fields, 2),
        .keyed_span =
            make_class(arena, action, EVENT_UNWIND, "keyed_span_abandoned", span_fields + 2, 1),
    };
}
