#include "event/span.h"

#include "event/goroutine.h"

// A hit has the number in the place of the goroutine.
struct field span_field(bool has_key)
{
    struct field field = goroutine_field();
    field.name = "span";
    field.role = has_key ? FIELD_KEYED_SPAN : FIELD_SPAN;
    return field;
}
