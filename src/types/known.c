#include "types/go.h"
#include "types/known_rows.h"

#include <string.h>

enum { MAX_MEMBER_DEPTH = 8, MAX_MEMBERS_TRIED = 4096 };

// libc++ comes first, as its scope lies within that of libstdc++.
static const struct known_table *const tables[] = {&known_libcxx, &known_libstdcxx, &known_rust};

// Whether the name's first `<` closes at the very end, unlike that of "vector<int>::iterator".
static bool closes_at_end(const char *name)
{
    const char *text = strchr(name, '<');
    for (int depth = 0; *text; text++) {
        depth += (*text == '<') - (*text == '>' && text[-1] != '-');
        if (depth == 0)
            return text[1] == '\0';
    }
    return false;
}

static const char *after(const char *text, const char *prefix)
{
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

static const struct known_row *find_in_table(const struct known_table *table, const char *name,
                                             unsigned *skipped)
{
    for (const struct known_row *row = table->rows; row < table->rows + table->count; row++) {
        const char *rest = after(name, row->name);
        if (rest && (strchr(row->name, '<') ? closes_at_end(name) : rest[-1] == '[' || !*rest) &&
            (*skipped)-- == 0)
            return row;
    }
    return NULL;
}

static const struct known_row *find_later_row(const char *name, unsigned skipped)
{
    for (size_t i = 0; name && i < COUNT_OF(tables); i++) {
        for (size_t k = 0; k < COUNT_OF(tables[i]->scopes) && tables[i]->scopes[k]; k++) {
            const char *rest = after(name, tables[i]->scopes[k]);
            const struct known_row *row = rest ? find_in_table(tables[i], rest, &skipped) : NULL;
            if (row)
                return row;
        }
    }
    return NULL;
}

static const struct known_row *find_row(const char *name)
{
    return find_later_row(name, 0);
}

bool known_name(const char *name)
{
    return find_row(name);
}

size_t known_argument_count(const char *name)
{
    const struct known_row *row = find_row(name);
    if (!row || !strchr(row->name, '<'))
        return 0;
    return row->arguments ? row->arguments : row->policies && !row->is_map ? 1 : 2;
}

bool known_wants_definition(const char *name)
{
    const struct known_row *row = find_row(name);
    return !row || !row->is_common;
}

const char *known_argument_text(const char *name, size_t index, size_t *length)
{
    const char *start = strchr(name, '<');
    int depth = 0;
    for (const char *at = start ? ++start : ""; *at && depth >= 0; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (depth > 0 || (depth == 0 && *at != ','))
            continue;
        if (index-- == 0) {
            start += strspn(start, " ");
            for (*length = (size_t)(at - start); *length && start[*length - 1] == ' ';)
                --*length;
            return *length ? start : NULL;
        }
        start = at + 1;
    }
    return NULL;
}

bool known_is_standard(const char *text, const char *name)
{
    const char *rest = after(text, "std::__1::");
    rest = rest ? rest : after(text, "std::");
    return rest && after(rest, name);
}

static bool has_usual_policies(const struct known_row *row, const char *name)
{
    static const char *const empty[] = {"allocator<", "less<",     "greater<",
                                        "hash<",      "equal_to<", "default_delete<"};
    const char *text;
    size_t length;
    for (size_t i = row->policies; i && (text = known_argument_text(name, i, &length)); i++) {
        size_t k = 0;
        while (k < COUNT_OF(empty) && !known_is_standard(text, empty[k]))
            k++;
        if (k == COUNT_OF(empty))
            return false;
    }
    return true;
}

const struct type_body *known_body(struct arena *arena, const char *name,
                                   const struct type_argument *arguments, size_t argument_count)
{
    const struct known_row *row = find_row(name);
    if (!row || (!row->element && (!argument_count || !arguments[0].type)))
        return NULL;
    struct type_body *body = arena_new(arena, struct type_body);
    if (!has_usual_policies(row, name)) {
        *body = (struct type_body){.passing = row->passing};
        return body;
    }
    *body = (struct type_body){.is_complete = true,
                               .is_opaque = true,
                               .arguments = arguments,
                               .argument_count = argument_count};
    const struct type *words = type_array_of(arena, type_builtin("size_t"), row->size / KNOWN_WORD);
    if (row->size ? !known_hold(arena, &words, 1, body)
                  : !row->shape->declare || !row->shape->declare(arena, row, body))
        *body = (struct type_body){.passing = PASS_UNKNOWN};
    if (row->passing != PASS_BY_VALUE)
        body->passing = row->passing;
    return body->is_complete || row->passing != PASS_BY_VALUE ? body : NULL;
}

struct member_search {
    struct arena *arena;
    bool wants_pointer;
    unsigned tries;
};

// Finds one of `names`, however deep it is wrapped.
static bool find_step(struct member_search *search, const struct type *type, const char *names,
                      unsigned depth, struct type_member *found)
{
    if (!type_is_record(type) || depth > MAX_MEMBER_DEPTH || ++search->tries > MAX_MEMBERS_TRIED)
        return false;
    for (const char *name = names; *name && *name != '.'; name += *name == '|') {
        size_t length = strcspn(name, "|.");
        if (type_find_member(type, arena_strndup(search->arena, name, length), found) &&
            (!search->wants_pointer || strchr(name, '.') || type_is_pointer(found->type)))
            return true;
        name += length;
    }
    const struct type_body *body = type_body(type);
    for (size_t i = 0; i < body->member_count; i++) {
        if (find_step(search, body->members[i].type, names, depth + 1, found)) {
            found->offset += body->members[i].offset;
            return true;
        }
    }
    return false;
}

static bool find_path(const struct known_instance *instance, const char *path, bool wants_pointer,
                      struct type_member *found)
{
    struct member_search search = {instance->arena, .wants_pointer = wants_pointer};
    *found = (struct type_member){.type = instance->type};
    for (const char *step = path; step; step = strchr(step, '.')) {
        uint64_t start = found->offset;
        step += *step == '.';
        if (!find_step(&search, found->type, step, 0, found))
            return false;
        found->offset += start;
    }
    return true;
}

// A walk checks every link, so only it may go by the size alone: an allocator's own kind of pointer
// has the size of a plain one. Even of a class that it describes, clang may only declare the parts.
static bool find_words(struct known_instance *instance, const struct type **pointee)
{
    const struct known_row *row = instance->row;
    const struct known_word *words[] = {&row->address, &row->length, &row->start, &row->end};
    bool is_linked = row->node.element, has_usual_size = row->size == instance->body->size;
    bool is_usual = instance->body->is_opaque || !row->address.path ||
                    (has_usual_size && has_usual_policies(row, instance->type->name));
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        struct type_member member;
        instance->has[i] = words[i]->at || words[i]->path;
        instance->offsets[i] = words[i]->at;
        if (is_usual || !words[i]->path)
            continue;
        if (find_path(instance, words[i]->path, i == WORD_ADDRESS && !is_linked, &member))
            instance->offsets[i] = member.offset + words[i]->within;
        else if (row->shape == &shape_span && i == WORD_LENGTH)
            continue;
        else if (!is_linked || !has_usual_size)
            return false;
        if (i == WORD_ADDRESS && !is_linked)
            *pointee = type_strip(member.type)->target;
        if (instance->offsets[i] + KNOWN_WORD > instance->body->size)
            return false;
    }
    instance->has[WORD_ADDRESS] = true;
    return !is_usual || !row->size || has_usual_size;
}

const struct expr *known_word(const struct known_instance *instance, enum known_word_use use)
{
    return instance->has[use] ? expr_self(instance->arena, instance->offsets[use], KNOWN_WORD)
                              : NULL;
}

static const struct type *first_argument(const struct type *type)
{
    const struct type_body *body = type_body(type);
    return body->argument_count ? body->arguments[0].type : NULL;
}

// The library's own type for a key with its value, if DWARF has it. A C++ map names that in its
// allocator, which is its last argument; gcc gives the arguments of an allocator's base alone.
static const struct type *find_stated_entry(const struct known_instance *instance)
{
    const struct type_body *body = instance->body;
    struct type_member member = {0};
    if (instance->row->entry_of && !find_path(instance, instance->row->entry_of, false, &member))
        return NULL;
    if (!instance->row->entry_of && body->argument_count > 2)
        member.type = body->arguments[body->argument_count - 1].type;
    if (!member.type)
        return NULL;
    const struct type *entry = first_argument(member.type);
    if (!entry && type_body(member.type)->member_count)
        entry = first_argument(type_body(member.type)->members[0].type);
    return entry && type_is_complete(entry) && !type_body(entry)->is_opaque ? entry : NULL;
}

static const struct type *entry_type(const struct known_instance *instance)
{
    static const char *const names[] = {"key", "value"};
    const struct type_body *body = instance->body;
    if (body->argument_count < 2 || !body->arguments[0].type || !body->arguments[1].type)
        return NULL;
    const struct type *types[] = {body->arguments[0].type, body->arguments[1].type};
    const struct type *stated = find_stated_entry(instance);
    bool is_cxx = !instance->row->entry_of;
    struct type_member members[2];
    if (!stated || !type_find_member(stated, is_cxx ? "first" : "__0", &members[0]) ||
        !type_find_member(stated, is_cxx ? "second" : "__1", &members[1]))
        return is_cxx ? known_struct(instance->arena, types, names, COUNT_OF(types)) : NULL;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        members[i].name = names[i];
    struct type_body *entry = arena_copy(instance->arena, type_body(stated), 1, sizeof *entry);
    entry->members = arena_copy(instance->arena, members, COUNT_OF(members), sizeof *members);
    entry->member_count = COUNT_OF(members);
    return type_new(instance->arena, (struct type){.kind = TYPE_STRUCT, .body = entry});
}

static bool describe(struct arena *arena, const struct known_row *row, const struct type *type,
                     struct known *known)
{
    struct known_instance instance = {arena, row, type, .body = type_body(type)};
    const struct type *pointee = NULL;
    if (!find_words(&instance, &pointee))
        return false;
    *known = (struct known){
        .kind = row->shape->kind,
        .element = row->element           ? type_builtin(row->element)
                   : row->is_map          ? entry_type(&instance)
                   : first_argument(type) ? first_argument(type)
                                          : pointee,
        .address = known_word(&instance, WORD_ADDRESS),
        .length = known_word(&instance, WORD_LENGTH),
        .is_map = row->is_map,
    };
    if (!known->element || !row->shape->describe(&instance, known))
        return false;
    if (row->is_text && type_size(known->element) == 1)
        known->kind = KNOWN_TEXT;
    else if (row->is_text)
        known->style = "wide_text";
    return true;
}

bool known_describe(struct arena *arena, const struct type *type, struct known *known)
{
    type = type_strip(type);
    if (type->go_kind)
        return go_known_describe(type, known);
    const struct known_row *row;
    for (unsigned i = 0; type->kind == TYPE_STRUCT && (row = find_later_row(type->name, i)); i++)
        if (type_is_complete(type) && describe(arena, row, type, known))
            return true;
    return false;
}
