#include "event/grouping.h"
#include "event/style.h"

#include <string.h>

// It leaves `path` alone after an error.
static struct error *parse_path(struct arena *arena, const char *text, struct field_path *path)
{
    if (strchr(text, ','))
        return error_hint(error_usage("'%s' has a comma", text),
                          "an option takes one field; --by may be given several times");
    enum pointer_key pointer_key = *text == '&'   ? POINTER_AS_ADDRESS
                                   : *text == '*' ? POINTER_AS_TARGET
                                                  : POINTER_AS_FITS;
    scoped_vec struct strings names = {0};
    for (const char *at = text + (pointer_key != POINTER_AS_FITS); at;) {
        size_t length = strcspn(at, ".-");
        if (!length || (at[length] == '-' && at[length + 1] != '>'))
            return error_hint(error_usage("'%s' is not a field, nor a member of one", text),
                              "write NAME, NAME.MEMBER or NAME->MEMBER; --field NAME=EXPR gives "
                              "any other value a name");
        const char *name = arena_strndup(arena, at, length);
        bool is_result = !names.count && (!strcmp(name, "return") || !strcmp(name, "$retval"));
        vec_push(&names, is_result ? "retval" : name);
        at = at[length] ? at + length + 1 + (at[length] == '-') : NULL;
    }
    *path = (struct field_path){arena_strdup(arena, text), names, pointer_key};
    names = (struct strings){0};
    return NULL;
}

struct error *grouping_add_key(struct grouping *grouping, const char *text)
{
    vec_each (key, &grouping->keys)
        if (strcmp(key->text, text) == 0)
            return NULL;
    if (grouping->keys.count == GROUPING_MAX_KEYS)
        return error_usage("it may be given at most %d times", GROUPING_MAX_KEYS);
    struct field_path key;
    TRY(parse_path(&grouping->texts, text, &key));
    vec_push(&grouping->keys, key);
    return NULL;
}

struct error *grouping_set_measure(struct grouping *grouping, enum measure_use use,
                                   const char *text)
{
    if (grouping->measures[use].text)
        return error_usage("it takes one field, and has '%s' already",
                           grouping->measures[use].text);
    return parse_path(&grouping->texts, text, &grouping->measures[use]);
}

void grouping_fini(struct grouping *grouping)
{
    vec_each (key, &grouping->keys)
        vec_fini(&key->names);
    vec_fini(&grouping->keys);
    for (int i = 0; i < MEASURE_COUNT; i++)
        vec_fini(&grouping->measures[i].names);
    arena_fini(&grouping->texts);
}

static const struct layout *look_through(const struct layout *layout)
{
    while (layout->kind == LAYOUT_POINTER || layout->kind == LAYOUT_OPTIONAL)
        layout = layout->element;
    return layout;
}

const struct member *grouping_find_member(const struct layout *layout, const char *name)
{
    layout = look_through(layout);
    if (style_find_annotation(layout))
        return grouping_find_member(style_find_annotation(layout)->layout, name);
    for (uint32_t i = 0; i < layout_member_count(layout); i++)
        if (strcmp(layout->members[i].name, name) == 0)
            return &layout->members[i];
    if (layout_class_member(layout))
        return grouping_find_member(layout_class_member(layout)->layout, name);
    const struct member *found = NULL;
    for (uint32_t i = 0; layout->kind == LAYOUT_VARIANT && !found && i < layout->count; i++)
        if (layout->alternatives[i].showing != ALTERNATIVE_BASE || !strcmp(name, EXCEPTION_MESSAGE))
            found = grouping_find_member(layout->members[i].layout, name);
    return found;
}

static const struct field *find_field(const struct event_class *class, const char *name)
{
    for (uint32_t i = 0; class && i < class->field_count; i++)
        if (strcmp(class->fields[i].name, name) == 0)
            return &class->fields[i];
    return NULL;
}

static struct path_place find_in(const struct field_path *path, const struct event_class *class)
{
    const struct field *field =
        find_field(class, class && class->tally ? path->text : path->names.items[0]);
    const struct layout *leaf = field ? field->layout : NULL;
    for (size_t i = 1; leaf && i < path->names.count; i++) {
        const struct member *member = grouping_find_member(leaf, path->names.items[i]);
        leaf = member ? member->layout : NULL;
    }
    return (struct path_place){leaf ? field : NULL, leaf, false, KEY_NONE};
}

struct path_place grouping_find(const struct field_path *path, const struct event_class *on_hit,
                                const struct event_class *on_return)
{
    struct path_place place = find_in(path, on_hit);
    if (place.field)
        return place;
    place = find_in(path, on_return);
    place.is_at_return = place.field;
    const struct field *backtrace = find_field(on_hit, "backtrace");
    if (place.field)
        return place;
    if (strcmp(path->text, "caller") == 0 && backtrace &&
        backtrace->layout->kind == LAYOUT_BACKTRACE)
        return (struct path_place){backtrace, backtrace->layout, false, KEY_CALLER_IN_BACKTRACE};
    place.fallback = !strcmp(path->text, "pid")   ? KEY_PID
                     : !strcmp(path->text, "tid") ? KEY_TID
                                                  : KEY_NONE;
    return place;
}

const struct layout *grouping_find_number(const struct layout *leaf)
{
    leaf = look_through(leaf);
    for (uint32_t i = 0; leaf->kind == LAYOUT_VARIANT && i < leaf->count; i++) {
        const struct layout *number = grouping_find_number(leaf->members[i].layout);
        if (number)
            return number;
    }
    return leaf->kind <= LAYOUT_EXTENDED ? leaf : NULL;
}

struct error *grouping_refuse_unknown(const struct field_path *path, const char *hint)
{
    struct error *error = error_new("no event has a field called '%s'", path->text);
    if (path->text[0] == '$' && strcmp(path->names.items[0], "retval") != 0)
        return error_hint(error, "give it a name while tracing: --field 'NAME=%s'", path->text);
    if (path->names.count > 1)
        return error_hint(error, "%s; --field 'NAME=%s' follows more pointers", hint, path->text);
    if (!strcmp(path->text, "caller") || !strcmp(path->text, "backtrace"))
        return error_hint(error, "record with --context %s", path->text);
    return error_hint(error, "%s", hint);
}

struct error *grouping_refuse_other_than_number(const struct field_path *path)
{
    return error_hint(error_new("'%s' is not a number", path->text),
                      "--sum and --histogram take one, or a member such as req->len; --by takes "
                      "any value");
}
