// Writes values in their styles (event/style.h). What these append is not yet escaped.
#pragma once

#include "base/strbuf.h"
#include "event/style.h"
#include "reader/payload.h"

// Appends the symbolic form of a value that is present. False, with nothing appended, if it has
// none. `before` is the argument before it.
bool styles_add(struct strbuf *out, const struct stored_value *value, int64_t before);

// The name of the errno that a return or a system call has failed with, or its number if there is
// no name. False if the call has not failed, or its errno is not known.
bool styles_add_errno(struct strbuf *out, const struct event *event);

// The value that an element of a sequence of varargs stands for.
struct stored_value styles_vararg(const struct stored_value *element);

static inline bool styles_has(const struct layout *layout, enum style_kind kind)
{
    return layout->style && layout->style->kind == kind;
}
