// The values of an event, written as in source or as JSON.
#pragma once

#include "reader/payload.h"
#include "views/output.h"

enum value_syntax {
    VALUE_AS_SOURCE,
    VALUE_AS_PLAIN, // as in source, but a value that is all text has no quotes
    VALUE_AS_JSON,
};

// What JSON has beside the values: the members of its objects "text" and "bytes". Each is named by
// the path to its value, such as `request.hooks[1]`.
struct value_notes {
    struct strbuf text;  // symbolic forms (views/symbolic.h)
    struct strbuf bytes; // in hex, the texts that are not valid UTF-8
    // Where `text` has its last path, and how many notes before that one had it too.
    size_t last_at, last_length;
    unsigned repeat_count;
};

struct value_writer {
    struct strbuf *out;
    enum value_syntax syntax;
    const struct output *colors;     // NULL for none
    const struct registry *registry; // with `pid`, names addresses
    int32_t pid;
    const char *frame_break;   // if set, comes before each frame of a backtrace
    bool was_cut;              // set once a value, or a part of one, was cut
    bool omits_forms;          // numbers and addresses stand for themselves
    struct value_notes *notes; // in JSON, or NULL
    // A return whose outputs are written in the places of its entry's fields, and not apart.
    const struct event *outputs;

    // Of the value in hand.
    const struct value_path *path;
    uint64_t time_ns;
    int64_t before; // the argument before it
};

// Writes the value of the walk's field; outside JSON, with a `?` after it if it is guessed.
void values_add(struct value_writer *writer, const struct field_walk *walk);

// As values_add(), into a new string that the caller frees.
NEVER_NULL char *values_text(struct value_writer writer, enum value_syntax syntax,
                             const struct field_walk *walk);

// As values_add() in JSON, where nothing beside the value can say that it was cut or guessed: such
// a value becomes a string of its source form, which has the marks.
void values_add_marked(struct value_writer *writer, const struct field_walk *walk);

// Writes the fields of `role`, with commas between them and their names before them. As in source,
// parameters that have no name show none. A kernel event's "duration_ns" is left out.
void values_add_fields(struct value_writer *writer, const struct event *event,
                       enum field_role role);

// What a field is called in JSON and in the exports: its name, or "return" for the result.
const char *values_key(const struct field *field);

// Writes `name=`, or its form in JSON.
void values_add_name(struct value_writer *writer, const char *name);

// Whether the field has nothing to say in this event, as an output has after a failure.
bool values_is_omitted(const struct field_walk *walk);
// Whether values_add_fields() would write anything.
bool values_has_fields(const struct event *event, enum field_role role);
