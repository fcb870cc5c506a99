#include "event/copies.h"

#include <stddef.h>
#include <string.h>

// Each part is a read of its own.
enum { MOST_PARTS = 12, WORD_BYTES = sizeof(uint64_t) };

static bool is_text(const struct program_layout *layout)
{
    return layout->kind == LAYOUT_STRING && !layout->address && layout->count;
}

// Whether it is a variant that program_first_class() understands, as variant_file_address() of an
// object's first word makes them, and whose first alternative has a key and no data.
static bool is_plain_class(const char *bytes, const struct program_layout *layout)
{
    if (layout->kind != LAYOUT_VARIANT || !layout->count)
        return false;
    const struct program_alternative *first = (const void *)(bytes + layout->members);
    const struct program_layout *held = (const void *)(bytes + first->layout);
    const struct program_expr *selector = (const void *)(bytes + layout->length);
    if (first->is_default || !first->key || first->address || held->kind != LAYOUT_STRUCT ||
        held->count || selector->op != EXPR_SELECT)
        return false;
    const struct program_expr *pointer = (const void *)(bytes + selector->a);
    const struct program_expr *difference = (const void *)(bytes + selector->b);
    return pointer->op == EXPR_SELF && !pointer->value && pointer->size == WORD_BYTES &&
           difference->op == EXPR_SUBTRACT && difference->a == selector->a &&
           ((const struct program_expr *)(bytes + difference->b))->op == EXPR_CONSTANT;
}

static bool add_parts(const char *bytes, const struct program_layout *layout, uint32_t offset,
                      struct copies *copies)
{
    if (offset > INT16_MAX)
        return false;
    struct program_copy *last = vec_last(copies);
    if (layout->is_verbatim && last->kind == COPY_PART &&
        (uint32_t)last->offset + last->count == offset) {
        last->count += layout->least;
    } else if (layout->is_verbatim) {
        vec_push(copies,
                 (struct program_copy){(int16_t)offset, WORD_BYTES, COPY_PART, layout->least});
    } else if (is_text(layout)) {
        vec_push(copies,
                 (struct program_copy){(int16_t)offset, WORD_BYTES, COPY_PART_TEXT, layout->count});
    } else if (is_plain_class(bytes, layout)) {
        vec_push(copies, (struct program_copy){(int16_t)offset, WORD_BYTES, COPY_PART_CLASS,
                                               (program_ref)((const char *)layout - bytes)});
    } else if (layout->kind == LAYOUT_STRUCT) {
        const struct program_member *members = (const void *)(bytes + layout->members);
        for (const struct program_member *member = members; member < members + layout->count;
             member++)
            if (member->bit_count || !add_parts(bytes, (const void *)(bytes + member->layout),
                                                offset + member->offset, copies))
                return false;
    } else {
        return false;
    }
    return true;
}

// Completes the last row, which is for the pointer.
static bool add_object(const char *bytes, const struct program_layout *layout,
                       struct copies *copies)
{
    size_t first = copies->count;
    if (!layout->span || !add_parts(bytes, layout, 0, copies))
        return false;
    uint32_t count = copies->items[first - 1].count = (uint32_t)(copies->count - first);
    return count <= MOST_PARTS;
}

static bool add_field(const char *bytes, const struct program_field *field, struct copies *copies)
{
    const struct program_layout *layout = (const void *)(bytes + field->layout);
    const struct program_piece *pieces = (const void *)(bytes + field->source);
    if (layout->kind == LAYOUT_BACKTRACE) {
        vec_push(copies, (struct program_copy){0, WORD_BYTES, COPY_BACKTRACE, field->layout});
        return ((const struct program_expr *)(bytes + layout->address))->op == EXPR_CONSTANT;
    }
    enum copy_kind kind = is_text(layout) ? COPY_TEXT : COPY_REGISTER;
    if (layout->kind == LAYOUT_POINTER && !layout->address)
        kind = COPY_POINTER;
    if (field->place != PROGRAM_PIECES || field->is_checked ||
        (kind == COPY_REGISTER && !layout->is_verbatim))
        return false;
    uint32_t left = kind == COPY_REGISTER ? layout->least : WORD_BYTES;
    for (uint32_t i = 0, done = 0; i < field->piece_count && left; i++) {
        const struct program_expr *value = (const void *)(bytes + pieces[i].value);
        uint8_t size = (uint8_t)(pieces[i].size < left ? pieces[i].size : left);
        bool is_goroutine = value->op == EXPR_CONTEXT && value->value == CONTEXT_GOROUTINE;
        if ((value->op != EXPR_REGISTER && !is_goroutine) || pieces[i].offset != done ||
            (kind != COPY_REGISTER && size != left))
            return false;
        uint64_t offset = is_goroutine
                              ? offsetof(struct hit, goroutine) - offsetof(struct hit, registers)
                              : value->value;
        vec_push(copies, (struct program_copy){(int16_t)offset, size, (uint8_t)kind,
                                               kind == COPY_TEXT ? layout->count : 0});
        done += size;
        left -= size;
    }
    return !left && (kind != COPY_POINTER ||
                     add_object(bytes, (const void *)(bytes + layout->element), copies));
}

// Finds the bytes that a text begins with if and only if it matches. Returns their number, or 0.
static uint32_t find_prefix(const char *pattern, char prefix[static COPY_MOST_COMPARED])
{
    for (uint32_t count = 0; count < COPY_MOST_COMPARED; pattern++) {
        if (*pattern == '*')
            return pattern[1] ? 0 : count;
        pattern += *pattern == '\\' && pattern[1];
        prefix[count++] = *pattern;
        if (!*pattern)
            return count;
    }
    return 0;
}

static bool add_filter(const char *bytes, const struct program_expr *filter, struct copies *copies)
{
    bool is_negated = filter->op == EXPR_NOT;
    const struct program_expr *match = is_negated ? (const void *)(bytes + filter->a) : filter;
    if (match->op != EXPR_MATCH || match->b)
        return false;
    const struct program_expr *address = (const void *)(bytes + match->a);
    char prefix[COPY_MOST_COMPARED] = {0};
    uint32_t count = find_prefix(bytes + match->value, prefix);
    if (address->op != EXPR_REGISTER || !count)
        return false;
    vec_push(copies, (struct program_copy){(int16_t)address->value, WORD_BYTES,
                                           is_negated ? COPY_UNLESS_TEXT : COPY_IF_TEXT, count});
    for (uint32_t at = 0; at < count; at += sizeof(struct program_copy)) {
        struct program_copy row;
        memcpy(&row, prefix + at, sizeof row);
        vec_push(copies, row);
    }
    return true;
}

bool copies_list(const char *bytes, const struct program *program, struct copies *copies)
{
    // A return that is rejected still leaves a mark.
    if (program->filter && (program->role == ROLE_RETURN ||
                            !add_filter(bytes, (const void *)(bytes + program->filter), copies)))
        return false;
    const struct program_field *fields = (const void *)(bytes + program->fields);
    for (uint32_t i = 0; i < program->field_count; i++)
        if (!add_field(bytes, &fields[i], copies))
            return false;
    vec_push(copies, (struct program_copy){0});
    return true;
}
