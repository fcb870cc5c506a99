// The stored values of an event (abi/value.h). payload_skip() checks a payload against its class;
// all else here takes only payloads that have passed it.
#pragma once

#include "event/event.h"

// A value without its parts.
struct stored_value {
    const struct layout *layout;
    enum value_state state;
    uint32_t count;       // of its parts, or of the bytes of its text
    uint64_t address;     // of a pointer
    const uint8_t *bytes; // the number, the text or the first part
    uint32_t alternative; // of a variant: the index of the one that is its only part
};

// Returns the end of the payload at `at`, or NULL if it is malformed or passes `end`.
const uint8_t *payload_skip(const struct event_class *class, const uint8_t *at, const uint8_t *end);

// Reads the field at `*at`, and moves on to its end.
struct stored_value stored_field(const struct field *field, const uint8_t **at);
// Reads the value at `*at` and moves on: to its first part if it has any, else to its end.
struct stored_value stored_open(const struct layout *layout, const uint8_t **at);
// The layout of part `index`; NULL if there are not that many.
const struct layout *stored_part(const struct stored_value *value, uint32_t index);
// The end of a value, from where stored_open() stopped.
const uint8_t *stored_end(const struct stored_value *value, const uint8_t *parts);
// Makes `value` its member or its alternative `name`, through pointers and variants if need be;
// unavailable if that leads nowhere. Says whether the name was found.
bool stored_enter_member(struct stored_value *value, const char *name);

// Of an integer, bool, enum or address; sign-extended if it is signed.
unsigned __int128 stored_integer(const struct stored_value *value);
long double stored_float(const struct stored_value *value);
// The name of an enum's value, or NULL.
const char *stored_enumerator(const struct stored_value *value);

static inline bool stored_is_present(const struct stored_value *value)
{
    return value->state == VALUE_OK || value->state == VALUE_CUT;
}
