// What `--by`, `--sum` and `--histogram=FIELD` ask for. It means the same to a report on events as
// to the probes of `graft stat`.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "event/event.h"

enum { GROUPING_MAX_KEYS = 8 };

// What stands for a pointer that was followed.
enum pointer_key {
    POINTER_AS_FITS,    // its address if it `is_object`, and else what it points to
    POINTER_AS_ADDRESS, // &NAME
    POINTER_AS_TARGET,  // *NAME
};

// A field, or a member of one: "sql", "return", "req->buf.len".
struct field_path {
    const char *text;     // as typed; NULL if there is none
    struct strings names; // the field's, and then the members'
    enum pointer_key pointer_key;
};

// A zeroed one asks for nothing.
struct grouping {
    vec(struct field_path) keys;
    struct field_path measures[MEASURE_COUNT];
    struct arena texts;
};

MUST_USE struct error *grouping_add_key(struct grouping *grouping, const char *text);
MUST_USE struct error *grouping_set_measure(struct grouping *grouping, enum measure_use use,
                                            const char *text);
void grouping_fini(struct grouping *grouping);

static inline bool grouping_is_given(const struct grouping *grouping)
{
    return grouping->keys.count || grouping->measures[MEASURE_SUM].text ||
           grouping->measures[MEASURE_HISTOGRAM].text;
}

// What a key is where a call has no field of its name.
enum key_fallback { KEY_NONE, KEY_PID, KEY_TID, KEY_CALLER_IN_BACKTRACE };

// Where a call, or a probe, has the value of a path.
struct path_place {
    const struct field *field; // NULL if it has none
    const struct layout *leaf; // of the last member
    bool is_at_return;
    enum key_fallback fallback; // the last of these has a `field` too
};

// `on_return` may be NULL. The entry comes first.
struct path_place grouping_find(const struct field_path *path, const struct event_class *on_hit,
                                const struct event_class *on_return);

// The member of that name, in the struct that `layout` is or leads to; or NULL. In a variant it is
// the alternative of that name, or else the member of the first one that has it. A struct has
// those of its derived classes too.
const struct member *grouping_find_member(const struct layout *layout, const char *name);

static inline bool grouping_takes_address(const struct field_path *key, const struct layout *leaf)
{
    return leaf->kind == LAYOUT_POINTER &&
           (key->pointer_key == POINTER_AS_FITS ? leaf->is_object
                                                : key->pointer_key == POINTER_AS_ADDRESS);
}

// The number that a measure's leaf is, points to or may hold; NULL if it is none.
const struct layout *grouping_find_number(const struct layout *leaf);

// For a path that no traced call has.
MUST_USE NEVER_NULL struct error *grouping_refuse_unknown(const struct field_path *path,
                                                          const char *hint);
MUST_USE NEVER_NULL struct error *grouping_refuse_other_than_number(const struct field_path *path);
