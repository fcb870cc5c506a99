#include "event/program.h"

#include "abi/varargs.h"
#include "base/map.h"
#include "event/copies.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_COPIED_BYTES = 30000 };

struct builder {
    struct program_host *host;
    struct strbuf *out;
    struct arena *arena;
    bool has_keys;
    struct map built; // a node's address -> its reference
};

static program_ref append(struct builder *builder, const void *bytes, size_t size)
{
    static const char zeros[8];
    strbuf_add_bytes(builder->out, zeros, -builder->out->length % sizeof zeros);
    program_ref reference = (program_ref)builder->out->length;
    strbuf_add_bytes(builder->out, bytes, size);
    return reference;
}

static program_ref recall(const struct builder *builder, const void *node)
{
    return (program_ref)(uintptr_t)map_get(&builder->built, (uintptr_t)node);
}

static program_ref remember(struct builder *builder, const void *node, program_ref reference)
{
    map_put(&builder->built, (uintptr_t)node, (void *)(uintptr_t)reference);
    return reference;
}

static program_ref build_expr(struct builder *builder, const struct expr *expr);

static program_ref build_walk(struct builder *builder, const struct walk *walk)
{
    struct program_walk flat = {walk->shape, walk->is_computed, .node = walk->node};
    for (size_t i = 0; i < WALK_EXPR_COUNT; i++)
        flat.exprs[i] = build_expr(builder, walk->exprs[i]);
    return append(builder, &flat, sizeof flat);
}

static program_ref build_search(struct builder *builder, const struct search *search)
{
    if (recall(builder, search))
        return recall(builder, search);
    struct program_search flat = {.size = search->size, .is_ordered = search->is_ordered};
    flat.walk = build_walk(builder, search->walk);
    flat.test = build_expr(builder, search->test);
    flat.result = build_expr(builder, search->result);
    return remember(builder, search, append(builder, &flat, sizeof flat));
}

static program_ref build_expr(struct builder *builder, const struct expr *expr)
{
    if (!expr || recall(builder, expr))
        return recall(builder, expr);
    struct program_expr flat = {
        .op = (uint8_t)expr->op, .size = (uint8_t)expr->size, .value = expr->value};
    flat.a = build_expr(builder, expr->a);
    flat.b = build_expr(builder, expr->b);
    flat.c = build_expr(builder, expr->c);
    if (expr->pattern)
        flat.value = append(builder, expr->pattern, strlen(expr->pattern) + 1);
    if (expr->search)
        flat.value = build_search(builder, expr->search);
    if (expr->op == EXPR_REGISTER || expr->op == EXPR_ADDRESS)
        builder->host->resolve(builder->host, &flat);
    return remember(builder, expr, append(builder, &flat, sizeof flat));
}

static program_ref build_layout(struct builder *builder, const struct layout *layout);

static program_ref build_members(struct builder *builder, const struct layout *layout)
{
    scoped_free struct program_member *flat = xcalloc(layout->count, sizeof *flat);
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct member *member = &layout->members[i];
        flat[i] = (struct program_member){build_layout(builder, member->layout), member->offset,
                                          member->bit_offset, member->bit_count};
    }
    return append(builder, flat, layout->count * sizeof *flat);
}

static program_ref build_alternatives(struct builder *builder, const struct layout *layout)
{
    scoped_free struct program_alternative *flat = xcalloc(layout->count, sizeof *flat);
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct alternative *alternative = &layout->alternatives[i];
        flat[i].key = alternative->key;
        flat[i].layout = build_layout(builder, layout->members[i].layout);
        flat[i].address = build_expr(builder, alternative->address);
        flat[i].offset = layout->members[i].offset;
        flat[i].is_default = alternative->is_default;
    }
    return append(builder, flat, layout->count * sizeof *flat);
}

static uint32_t span_of(const struct layout *layout);

static uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

// How many bytes of its object an expression looks at.
static uint32_t expr_span(const struct expr *expr)
{
    if (!expr || expr->op == EXPR_SELF)
        return expr ? (uint32_t)expr->value + expr->size : 0;
    return larger(expr_span(expr->a), larger(expr_span(expr->b), expr_span(expr->c)));
}

static uint32_t variant_span(const struct layout *layout)
{
    uint32_t span = expr_span(layout->selector);
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct member *member = &layout->members[i];
        const struct expr *address = layout->alternatives[i].address;
        span =
            larger(span, address ? expr_span(address) : member->offset + span_of(member->layout));
    }
    return span;
}

// A struct that was cut is read only as far as its last stored member.
static uint32_t span_of(const struct layout *layout)
{
    uint32_t span = layout->size;
    if (layout->kind == LAYOUT_VARIANT)
        span = variant_span(layout);
    if (layout->kind == LAYOUT_CHARS)
        span = layout->count;
    if (layout->kind == LAYOUT_ARRAY)
        span = layout->count * layout->element->size;
    if (layout->kind == LAYOUT_STRUCT) {
        span = 0;
        for (const struct member *member = layout->members;
             member && member < layout->members + layout->count; member++) {
            uint32_t bits = member->bit_offset + member->bit_count;
            uint32_t end = member->offset + (bits ? (bits + 7) / 8 : span_of(member->layout));
            span = end > span ? end : span;
        }
    }
    return span;
}

// The address past the last element, if a sequence's length is worked out from that.
static const struct expr *find_bound(const struct layout *layout)
{
    const struct expr *length = layout->length;
    bool is_bounded = layout->kind == LAYOUT_SEQUENCE && layout->listing == LISTING_COUNTED &&
                      length && length->op == EXPR_DIVIDE && length->b->op == EXPR_CONSTANT &&
                      length->b->value && length->b->value == layout->element->size &&
                      length->a->op == EXPR_SUBTRACT && length->a->b == layout->address;
    return is_bounded ? length->a->a : NULL;
}

static program_ref build_layout(struct builder *builder, const struct layout *layout)
{
    if (!layout || recall(builder, layout))
        return recall(builder, layout);
    // What follows the end of a text must not get into a key.
    bool may_have_text = layout->kind == LAYOUT_CHARS || layout->kind == LAYOUT_STRUCT ||
                         layout->kind == LAYOUT_ARRAY;
    struct program_layout flat = {
        .kind = (uint8_t)layout->kind,
        .is_signed = layout->is_signed,
        .is_verbatim = layout_is_verbatim(layout) && !(builder->has_keys && may_have_text),
        .listing = (uint8_t)layout->listing,
        .size = layout->size,
        .count = layout->count,
        .element_offset = layout->element_offset,
        .least = (uint32_t)layout_extent(layout).least,
        .span = span_of(layout),
    };
    flat.members = layout->kind == LAYOUT_STRUCT ? build_members(builder, layout) : 0;
    if (layout->walk)
        flat.walk = build_walk(builder, layout->walk);
    flat.element = layout->kind == LAYOUT_TEXT ? 0 : build_layout(builder, layout->element);
    flat.address = build_expr(builder, layout->address);
    if (layout->kind == LAYOUT_BACKTRACE)
        flat.address =
            build_expr(builder, expr_register(builder->arena, builder->host->pc_register));
    const struct expr *bound = find_bound(layout);
    flat.listing = bound ? LISTING_BOUNDED : flat.listing;
    flat.length = build_expr(builder, bound ? bound : layout->length);
    if (layout->kind == LAYOUT_VARIANT) {
        flat.members = build_alternatives(builder, layout);
        flat.length = build_expr(builder, layout->selector);
    }
    return remember(builder, layout, append(builder, &flat, sizeof flat));
}

static int compare_pieces(const void *a, const void *b)
{
    return ((const struct program_piece *)a)->offset - ((const struct program_piece *)b)->offset;
}

static program_ref build_pieces(struct builder *builder, const struct place *place)
{
    scoped_free struct program_piece *flat = xcalloc(place->piece_count, sizeof *flat);
    for (uint32_t i = 0; i < place->piece_count; i++) {
        const struct piece *piece = &place->pieces[i];
        flat[i] =
            (struct program_piece){build_expr(builder, piece->value), piece->offset, piece->size};
    }
    qsort(flat, place->piece_count, sizeof *flat, compare_pieces);
    return append(builder, flat, place->piece_count * sizeof *flat);
}

static struct program_field build_field(struct builder *builder, const struct field *field)
{
    struct arena *arena = builder->arena;
    const struct place *place = &field->place;
    struct program_field flat = {.is_checked = field->is_checked,
                                 .layout = build_layout(builder, field->layout)};
    if (place->kind == PLACE_PIECES) {
        flat.place = PROGRAM_PIECES;
        flat.piece_count = (uint16_t)place->piece_count;
        flat.source = build_pieces(builder, place);
    } else if (place->kind == PLACE_STACK) {
        const struct expr *pointer = expr_register(arena, builder->host->stack_register);
        flat.place = PROGRAM_STACK;
        flat.source = build_expr(builder, expr_offset(arena, pointer, place->stack_offset));
    } else if (place->kind == PLACE_MEMORY) {
        flat.place = PROGRAM_MEMORY;
        flat.source = build_expr(builder, place->address);
    }
    return flat;
}

static program_ref build_copies(struct builder *builder, const struct program *program)
{
    scoped_vec struct copies copies = {0};
    return copies_list(builder->out->bytes, program, &copies)
               ? append(builder, copies.items, copies.count * sizeof *copies.items)
               : 0;
}

static program_ref build_tally(struct builder *builder, const struct tally_class *tally)
{
    struct program_tally flat = {.flags = tally->flags,
                                 .max_depth = tally->max_depth,
                                 .slower_than_ns = tally->slower_than_ns};
    for (int i = 0; i < MEASURE_COUNT; i++)
        flat.measures[i] = (struct program_measure){build_expr(builder, tally->measures[i].value),
                                                    tally->measures[i].is_signed};
    return append(builder, &flat, sizeof flat);
}

static size_t expr_copied(const struct expr *expr);

// A walk gives back its copies at each step. The cache is kept only if it leaves as much again.
static size_t walk_copied(const struct walk *walk, size_t container_size)
{
    size_t total = 2 * (size_t)WALK_CACHE_BYTES + WALK_LINK_BYTES + container_size;
    for (size_t i = 0; i < WALK_EXPR_COUNT; i++)
        total += expr_copied(walk->exprs[i]);
    return total;
}

static size_t expr_copied(const struct expr *expr)
{
    if (!expr)
        return 0;
    size_t own = expr->op == EXPR_LOAD ? expr->size : 0;
    if (expr->op == EXPR_MATCH)
        own = MATCH_FIRST_BYTES + MATCH_MOST_BYTES;
    if (expr->op == EXPR_COMPARE)
        own = strlen(expr->pattern);
    if (expr->search)
        own = walk_copied(expr->search->walk, expr->search->size) +
              expr_copied(expr->search->test) + expr_copied(expr->search->result);
    if (expr->op == EXPR_HASH_TEXT)
        own = HASH_MOST_BYTES;
    return own + expr_copied(expr->a) + expr_copied(expr->b) + expr_copied(expr->c);
}

static size_t layout_copied(const struct layout *layout);

static size_t variant_copied(const struct layout *layout)
{
    size_t most = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct layout *held = layout->members[i].layout;
        const struct expr *address = layout->alternatives[i].address;
        size_t own = layout_copied(held) + (address ? expr_copied(address) + span_of(held) : 0);
        most = own > most ? own : most;
    }
    return expr_copied(layout->selector) + most;
}

static size_t layout_copied(const struct layout *layout)
{
    size_t total = expr_copied(layout->address) + expr_copied(layout->length);
    switch (layout->kind) {
    case LAYOUT_STRUCT:
        for (uint32_t i = 0; i < layout->count; i++)
            total += layout_copied(layout->members[i].layout);
        return total;
    case LAYOUT_ARRAY:
        return layout_copied(layout->element) * layout->count;
    case LAYOUT_STRING:
    case LAYOUT_TEXT:
        return total + layout->count + 1;
    case LAYOUT_SEQUENCE:
        if (layout->walk)
            return walk_copied(layout->walk, layout->size) + layout_copied(layout->element) +
                   span_of(layout->element);
        total += total + layout->size; // the container is looked at twice
        total += layout->listing == LISTING_FORMATTED ? MAX_FORMAT_BYTES : 0;
        return total + (layout_copied(layout->element) + layout->element->size) * layout->count + 1;
    case LAYOUT_POINTER:
        return total + layout_copied(layout->element) + span_of(layout->element);
    case LAYOUT_VARIANT:
        return variant_copied(layout);
    default:
        return total + (layout->element ? layout_copied(layout->element) : 0);
    }
}

static size_t class_copied(const struct event_class *class)
{
    size_t total = expr_copied(class->filter);
    if (class->trigger)
        total += expr_copied(class->trigger->condition);
    for (int i = 0; i < MAX_SAVED_VALUES; i++)
        total += expr_copied(class->saved[i]);
    for (int i = 0; class->tally && i < MEASURE_COUNT; i++)
        total += expr_copied(class->tally->measures[i].value);
    for (uint32_t i = 0; i < class->field_count; i++) {
        const struct field *field = &class->fields[i];
        total += layout_copied(field->layout);
        if (field->place.kind == PLACE_MEMORY)
            total += expr_copied(field->place.address) + span_of(field->layout);
        for (uint32_t k = 0; field->place.kind == PLACE_PIECES && k < field->place.piece_count; k++)
            total += expr_copied(field->place.pieces[k].value);
    }
    return total;
}

static uint32_t at_most(size_t value, uint32_t limit)
{
    return value < limit ? (uint32_t)value : limit;
}

void program_build(const struct event_class *class, enum probe_role role, struct program_host *host,
                   struct strbuf *out)
{
    struct program program = {.role = (uint8_t)role};
    strbuf_truncate(out, 0);
    strbuf_add_bytes(out, &program, sizeof program);
    if (!class)
        return;

    scoped_arena arena = {0};
    struct builder builder = {.host = host, .out = out, .arena = &arena, .has_keys = class->tally};
    scoped_free struct program_field *fields = xcalloc(class->field_count, sizeof *fields);
    for (uint32_t i = 0; i < class->field_count; i++)
        fields[i] = build_field(&builder, &class->fields[i]);
    program.fields = append(&builder, fields, class->field_count * sizeof *fields);
    program.field_count = (uint16_t) class->field_count;
    program.actions = event_class_actions(class);
    program.scope = class->scope;
    program.filter = build_expr(&builder, class->filter);
    program.condition = class->trigger ? build_expr(&builder, class->trigger->condition) : 0;
    for (int i = 0; i < MAX_SAVED_VALUES; i++)
        program.saved[i] = build_expr(&builder, class->saved[i]);
    if (class->tally)
        program.tally = build_tally(&builder, class->tally);
    else if (!program.saved[0])
        program.copies = build_copies(&builder, &program);
    map_fini(&builder.built);

    struct extent extent = event_class_extent(class);
    program.least = at_most(extent.least, UINT32_MAX);
    program.most = at_most(extent.most, MAX_PAYLOAD_BYTES);
    program.copied = at_most(class_copied(class), MOST_COPIED_BYTES);
    memcpy(out->bytes, &program, sizeof program);
}
