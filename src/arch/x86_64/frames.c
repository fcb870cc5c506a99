#include "arch/x86_64/frames.h"

#include <dwarf.h>
#include <string.h>

// An unwinder tells frames apart by their canonical address, so those that share a stack pointer
// with the program's frame get one that lies a little below it.
enum { STAND_IN_SKEW = -2, STUB_SKEW = -4 };

void unwind_rows_fini(struct unwind_rows *unwind_rows)
{
    vec_fini(&unwind_rows->rules);
    vec_fini(unwind_rows);
}

static void put(struct unwind_row_rules *rules, unsigned byte)
{
    rules->instructions[rules->size++] = (uint8_t)byte;
}

// Ends a rule with the expression: the frame's base, plus `more`.
static void put_expression(struct unwind_row_rules *rules, struct frame frame, int32_t more)
{
    enum { SIZE = 7 };
    int16_t constant = (int16_t)(frame.offset + more);
    const uint8_t bytes[SIZE + 1] = {SIZE,
                                     (uint8_t)(DW_OP_breg0 + frame.base_register),
                                     0,
                                     frame.is_indirect ? DW_OP_deref : DW_OP_nop,
                                     DW_OP_const2s,
                                     (uint8_t)constant,
                                     (uint8_t)(constant >> 8),
                                     DW_OP_plus};
    memcpy(rules->instructions + rules->size, bytes, sizeof bytes);
    rules->size += sizeof bytes;
}

static void put_rule(struct unwind_row_rules *rules, unsigned op, unsigned number,
                     struct frame frame, int32_t more)
{
    put(rules, op);
    put(rules, number);
    put_expression(rules, frame, more);
}

static struct unwind_row_rules start_rules(struct frame frame, bool is_exact, int32_t skew)
{
    struct unwind_row_rules rules = {.is_exact = is_exact};
    put(&rules, DW_CFA_def_cfa_expression);
    put_expression(&rules, frame, skew);
    if (is_exact)
        put_rule(&rules, DW_CFA_val_expression, STUB_RSP, frame, 0);
    return rules;
}

static void add(struct unwind_rows *unwind_rows, size_t offset,
                const struct unwind_row_rules *rules, uint64_t address)
{
    size_t index = unwind_rows->rules.count;
    while (index && memcmp(&unwind_rows->rules.items[index - 1], rules, sizeof *rules) != 0)
        index--;
    if (!index) {
        vec_push(&unwind_rows->rules, *rules);
        index = unwind_rows->rules.count;
    }
    if (unwind_rows->count && vec_last(unwind_rows)->offset == offset)
        unwind_rows->count--;
    struct unwind_row unwind_row = {(uint32_t)offset, (uint32_t)index - 1, address};
    if (!unwind_rows->count || vec_last(unwind_rows)->rules != unwind_row.rules ||
        vec_last(unwind_rows)->address != address)
        vec_push(unwind_rows, unwind_row);
}

void unwind_rows_add_stand_in(struct unwind_rows *unwind_rows, size_t offset, uint64_t address,
                              int32_t depth)
{
    struct unwind_row_rules rules = start_rules(
        (struct frame){.base_register = STUB_RSP, .offset = depth}, true, STAND_IN_SKEW);
    add(unwind_rows, offset, &rules, address);
}

void unwind_rows_append(struct unwind_rows *unwind_rows, const struct unwind_rows *more,
                        size_t offset)
{
    vec_each (unwind_row, more)
        add(unwind_rows, offset + unwind_row->offset, &more->rules.items[unwind_row->rules],
            unwind_row->address);
}

void frames_add(struct unwind_rows *unwind_rows, size_t offset, struct frame frame)
{
    bool is_exact = frame.caller == CALLER_IN_RAX || frame.caller == CALLER_IN_SLOT;
    struct unwind_row_rules rules =
        start_rules(frame, is_exact, is_exact ? STUB_SKEW : (int32_t)sizeof(uint64_t));
    if (frame.caller == CALLER_IN_RAX)
        put_rule(&rules, DW_CFA_val_expression, STUB_RIP, (struct frame){.base_register = STUB_RAX},
                 0);
    else
        put_rule(&rules, DW_CFA_expression, STUB_RIP, frame, is_exact ? SLOT_RESUME : 0);
    add(unwind_rows, offset, &rules, 0);
}
