// The symbolic forms of numbers and addresses: `READ|APPEND`, `app::on_done`, `&table+16`. The text
// shows a form in the place of its number. JSON keeps the number, and has the form under "text".
//
// Another kind of form is a row of `forms` in symbolic.c.
#pragma once

#include "base/strbuf.h"
#include "reader/payload.h"

// Where and when a value was recorded.
struct value_origin {
    const struct registry *registry; // or NULL
    int32_t pid;
    uint64_t time_ns; // or ANY_TIME
    int64_t before;   // the argument before it
};

// Adds the form of a value that is present, not escaped. Says whether it has one.
bool symbolic_add(struct strbuf *out, const struct value_origin *origin,
                  const struct stored_value *value);
