#include "expr/saved.h"

#include <string.h>

// A mark is an EXPR_SAVED that has the entry's expression as its operand.
const struct expr *saved_mark_number(struct arena *arena, const struct expr *expr)
{
    return expr->op == EXPR_CONSTANT ? expr : expr_unary(arena, EXPR_SAVED, expr);
}

struct value saved_mark(struct arena *arena, const struct value *value)
{
    struct value marked = *value;
    marked.target_gaps = value->target_gaps_at_return;
    struct place *place = &marked.place;
    uint64_t size = type_size(value->type);
    if (place->kind == PLACE_STACK && size <= MAX_PIECES_BYTES) {
        // The callee may write over its arguments on the stack, so their address is of no use.
        const struct value whole = {.type = value->type, .place = value->place};
        struct piece *pieces = arena_alloc(arena, MAX_PIECES_BYTES / 8, sizeof *pieces);
        *place = (struct place){.kind = PLACE_PIECES, .pieces = pieces};
        for (uint8_t offset = 0; offset < size; offset += 8) {
            uint8_t bytes = size - offset < 8 ? (uint8_t)(size - offset) : 8;
            pieces[place->piece_count++] = (struct piece){
                saved_mark_number(arena, value_bits(arena, &whole, offset, bytes)), offset, bytes};
        }
    } else if (place->kind == PLACE_PIECES) {
        struct piece *pieces = arena_copy(arena, place->pieces, place->piece_count, sizeof *pieces);
        for (uint32_t i = 0; i < place->piece_count; i++)
            pieces[i].value = saved_mark_number(arena, pieces[i].value);
        place->pieces = pieces;
    } else if (place->kind != PLACE_NONE) {
        *place = (struct place){.kind = PLACE_MEMORY,
                                .address = saved_mark_number(arena, value_address(arena, value))};
    }
    return marked;
}

static bool is_same(const struct expr *a, const struct expr *b)
{
    if (!a || !b || a == b)
        return a == b;
    return a->op == b->op && a->size == b->size && a->value == b->value &&
           a->pattern == b->pattern && a->search == b->search && is_same(a->a, b->a) &&
           is_same(a->b, b->b) && is_same(a->c, b->c);
}

struct census {
    const struct expr *first_mark;
    bool has_other_mark, needs_return;
};

static void take_census(const struct expr *expr, struct census *census)
{
    if (!expr)
        return;
    if (expr->op == EXPR_SAVED) {
        census->has_other_mark |= census->first_mark && !is_same(census->first_mark, expr);
        census->first_mark = expr;
        return;
    }
    census->needs_return |= expr->op == EXPR_REGISTER || expr->op == EXPR_CONTEXT ||
                            expr->op == EXPR_LOAD || expr->op == EXPR_MATCH ||
                            expr->op == EXPR_MATCH_PROCNAME || expr->op == EXPR_SEARCH;
    take_census(expr->a, census);
    take_census(expr->b, census);
    take_census(expr->c, census);
}

static const struct expr *unmark(struct arena *arena, const struct expr *expr)
{
    if (!expr || !expr->a)
        return expr;
    if (expr->op == EXPR_SAVED)
        return expr->a;
    struct expr copy = *expr;
    copy.a = unmark(arena, expr->a);
    copy.b = unmark(arena, expr->b);
    copy.c = unmark(arena, expr->c);
    return expr_new(arena, copy);
}

static const struct expr *take_slot(struct saved *saved, struct arena *arena,
                                    const struct expr *at_entry)
{
    size_t slot = 0;
    while (slot < MAX_SAVED_VALUES && saved->slots[slot] && !is_same(saved->slots[slot], at_entry))
        slot++;
    if (slot == MAX_SAVED_VALUES)
        saved->is_overfull = true;
    else
        saved->slots[slot] = at_entry;
    return expr_new(arena, (struct expr){.op = EXPR_SAVED, .value = slot});
}

const struct expr *saved_resolve(struct saved *saved, struct arena *arena, const struct expr *expr)
{
    struct census census = {0};
    take_census(expr, &census);
    if (!census.first_mark)
        return expr;
    // A subexpression that needs only entry values is evaluated at the entry, and takes one slot.
    if (expr->op == EXPR_SAVED || (census.has_other_mark && !census.needs_return))
        return take_slot(saved, arena, unmark(arena, expr));
    struct expr copy = *expr;
    copy.a = saved_resolve(saved, arena, expr->a);
    copy.b = saved_resolve(saved, arena, expr->b);
    copy.c = saved_resolve(saved, arena, expr->c);
    return expr_new(arena, copy);
}

struct place saved_resolve_place(struct saved *saved, struct arena *arena, struct place place)
{
    place.address = saved_resolve(saved, arena, place.address);
    struct piece *pieces = arena_copy(arena, place.pieces, place.piece_count, sizeof *pieces);
    for (uint32_t i = 0; i < place.piece_count; i++)
        pieces[i].value = saved_resolve(saved, arena, pieces[i].value);
    place.pieces = pieces;
    return place;
}
