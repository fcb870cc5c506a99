#include "reader/payload.h"

#include <string.h>

// Whether the bytes that a probe stored for `a` are what one would have stored for `b`.
static bool is_same_layout(const struct layout *a, const struct layout *b)
{
    if (a == b || !a || !b)
        return a == b;
    if (a->kind != b->kind || a->size != b->size || a->is_signed != b->is_signed ||
        a->count != b->count || !is_same_layout(a->element, b->element))
        return false;
    for (uint32_t i = 0; i < layout_member_count(a); i++)
        if (strcmp(a->members[i].name, b->members[i].name) != 0 ||
            !is_same_layout(a->members[i].layout, b->members[i].layout))
            return false;
    return true;
}

static void borrow_value(struct field_walk *walk)
{
    const struct field *own = walk->field;
    walk->value = (struct stored_value){.layout = own->layout, .state = VALUE_UNAVAILABLE};
    struct event real = {.class = walk->event->lender, .payload = walk->event->payload};
    for (struct field_walk lent = {.event = &real}; field_walk_next(&lent);) {
        bool is_shared = own->role != FIELD_ARGUMENT && lent.field->role == own->role &&
                         strcmp(lent.field->name, own->name) == 0;
        if (is_shared && is_same_layout(lent.field->layout, own->layout)) {
            walk->value = lent.value;
            walk->value.layout = own->layout;
            walk->is_guessed |= lent.is_guessed;
        }
    }
}

bool field_walk_next(struct field_walk *walk)
{
    const struct event_class *class = walk->event->class->class;
    if (walk->index == class->field_count)
        return false;
    if (!walk->index)
        walk->next = walk->event->payload;
    walk->field = &class->fields[walk->index++];
    walk->is_guessed = walk->field->is_guessed;
    if (walk->event->lender)
        borrow_value(walk);
    else
        walk->value = stored_field(walk->field, &walk->next);
    return true;
}

bool field_walk_find(struct field_walk *walk, const char *name)
{
    while (field_walk_next(walk))
        if (strcmp(walk->field->name, name) == 0)
            return true;
    return false;
}

uint64_t event_duration_ns(const struct event *event)
{
    struct field_walk walk = {.event = event};
    bool has_one = field_walk_find(&walk, "duration_ns") && stored_is_present(&walk.value) &&
                   walk.value.layout->kind == LAYOUT_INTEGER;
    return has_one ? (uint64_t)stored_integer(&walk.value) & INT64_MAX : 0;
}
