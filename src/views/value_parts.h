// What the files that write values share. Others use views/values.h.
#pragma once

#include "views/values.h"

struct value_path {
    const struct value_path *outer; // NULL for a field
    const char *name;               // NULL for an element
    uint32_t index;
};

void values_add_either(struct value_writer *writer, const char *source, const char *json);
// A name, which is a string in JSON.
void values_add_word(struct value_writer *writer, const char *word);
// Gives the value in hand that symbolic form under "text", where there are notes.
void values_note_form(struct value_writer *writer, const char *form);

// These write the value at `at`, and return its end.
const uint8_t *values_add_part(struct value_writer *writer, const struct layout *layout,
                               const uint8_t *at);
// The members of a struct without their names.
const uint8_t *values_add_tuple(struct value_writer *writer, const struct layout *layout,
                                const uint8_t *at);
// With `is_noted`, its path has a form under "text" already.
const uint8_t *values_add_variant(struct value_writer *writer, const struct stored_value *value,
                                  const uint8_t *at, bool is_noted);

// Whether a value may have a form under "text" at its own path.
static inline bool values_may_have_form(const struct layout *layout)
{
    return layout->kind <= LAYOUT_ADDRESS || layout->kind == LAYOUT_POINTER ||
           layout->kind == LAYOUT_OPTIONAL || layout->kind == LAYOUT_VARIANT;
}

// Whether the text of a variant starts with a brace.
bool values_variant_is_bare_struct(const struct value_writer *writer,
                                   const struct stored_value *value);
// Whether a pointer to it is nearly always a reference, as to a std::variant or a std::function.
bool values_variant_is_referred_to(const struct layout *layout);
