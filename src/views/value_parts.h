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
void values_add_address(struct value_writer *writer, uint64_t address);
void values_add_null(struct value_writer *writer, const struct layout *layout);
void values_add_number(struct value_writer *writer, const struct stored_value *value);
void values_add_float(struct value_writer *writer, const struct stored_value *value);
// A text that `is_whole` is all of its field, and needs no quotes in the plain syntax.
void values_add_text(struct value_writer *writer, const struct stored_value *value, bool is_whole);
// A frame of a backtrace.
void values_add_code(struct value_writer *writer, uint64_t address);

// Gives the value in hand that symbolic form under "text", where there are notes. A second form of
// one value has `[0]` after its path.
void values_note_form(struct value_writer *writer, const char *form);
// Gives a text that is not valid UTF-8 its entry under "bytes".
void values_note_bytes(struct value_writer *writer, const struct stored_value *value);

// These write the value at `at`, and return its end.
const uint8_t *values_add_part(struct value_writer *writer, const struct layout *layout,
                               const uint8_t *at);
const uint8_t *values_add_caller(struct value_writer *writer, const struct stored_value *value,
                                 const uint8_t *at);
// The members of a struct without their names.
const uint8_t *values_add_tuple(struct value_writer *writer, const struct layout *layout,
                                const uint8_t *at);
const uint8_t *values_add_variant(struct value_writer *writer, const struct stored_value *value,
                                  const uint8_t *at);
// A struct that has a layout_class_member(), and that member alone, as the name of the class.
const uint8_t *values_add_object(struct value_writer *writer, const struct layout *layout,
                                 const uint8_t *at);
const uint8_t *values_add_class(struct value_writer *writer, const struct stored_value *class,
                                const uint8_t *at);

// Whether the text of such an object starts with its class's name.
bool values_object_has_name(const struct value_writer *writer, const struct layout *layout,
                            const uint8_t *at);
// Whether a pointer to it is nearly always a reference, as to a std::variant or a std::function.
bool values_variant_is_referred_to(const struct layout *layout);

// Reads the address at `*at`. Returns the demangled symbol that it points into, or "".
const char *values_take_symbol(const struct value_writer *writer, const struct layout *layout,
                               const uint8_t **at);
