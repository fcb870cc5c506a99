#include "arch/x86_64/frames.h"

#include "arch/x86_64/stub.h"

#include <dwarf.h>
#include <string.h>

// An unwinder tells frames apart by their canonical address, so those that share a stack pointer
// with the program's frame get one that lies a little below it.
enum { STAND_IN_SKEW = -2, STUB_SKEW = -4 };

void landmarks_fini(struct landmarks *landmarks)
{
    vec_fini(&landmarks->rules);
    vec_fini(landmarks);
}

static void put(struct landmark_rules *rules, unsigned byte)
{
    rules->instructions[rules->size++] = (uint8_t)byte;
}

// Ends a rule with the expression: the frame's base, plus `more`.
static void put_expression(struct landmark_rules *rules, struct frame frame, int32_t more)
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

static void put_rule(struct landmark_rules *rules, unsigned op, unsigned number, struct frame frame,
                     int32_t more)
{
    put(rules, op);
    put(rules, number);
    put_expression(rules, frame, more);
}

static struct landmark_rules start_rules(struct frame frame, bool is_exact, int32_t skew)
{
    struct landmark_rules rules = {.is_exact = is_exact};
    put(&rules, DW_CFA_def_cfa_expression);
    put_expression(&rules, frame, skew);
    if (is_exact)
        put_rule(&rules, DW_CFA_val_expression, STUB_RSP, frame, 0);
    return rules;
}

static void add(struct landmarks *landmarks, size_t offset, const struct landmark_rules *rules,
                uint64_t address)
{
    size_t index = landmarks->rules.count;
    while (index && memcmp(&landmarks->rules.items[index - 1], rules, sizeof *rules) != 0)
        index--;
    if (!index) {
        vec_push(&landmarks->rules, *rules);
        index = landmarks->rules.count;
    }
    if (landmarks->count && vec_last(landmarks)->offset == offset)
        landmarks->count--;
    struct landmark landmark = {(uint32_t)offset, (uint32_t)index - 1, address};
    if (!landmarks->count || vec_last(landmarks)->rules != landmark.rules ||
        vec_last(landmarks)->address != address)
        vec_push(landmarks, landmark);
}

void landmarks_add_stand_in(struct landmarks *landmarks, size_t offset, uint64_t address,
                            int32_t depth)
{
    struct landmark_rules rules = start_rules(
        (struct frame){.base_register = STUB_RSP, .offset = depth}, true, STAND_IN_SKEW);
    add(landmarks, offset, &rules, address);
}

void landmarks_append(struct landmarks *landmarks, const struct landmarks *more, size_t offset)
{
    vec_each (landmark, more)
        add(landmarks, offset + landmark->offset, &more->rules.items[landmark->rules],
            landmark->address);
}

void frames_add(struct landmarks *landmarks, size_t offset, struct frame frame)
{
    bool is_exact = frame.caller == CALLER_IN_RAX || frame.caller == CALLER_IN_SLOT;
    struct landmark_rules rules =
        start_rules(frame, is_exact, is_exact ? STUB_SKEW : (int32_t)sizeof(uint64_t));
    if (frame.caller == CALLER_IN_RAX)
        put_rule(&rules, DW_CFA_val_expression, STUB_RIP, (struct frame){.base_register = STUB_RAX},
                 0);
    else
        put_rule(&rules, DW_CFA_expression, STUB_RIP, frame, is_exact ? SLOT_RESUME : 0);
    add(landmarks, offset, &rules, 0);
}
