#include "agent/frame_step.h"

#include "agent/cfi.h"
#include "agent/thread.h"

// The DWARF operations that compilers and C libraries use to describe frames.
enum {
    OP_DEREF = 0x06,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_PLUS = 0x22,
    OP_PLUS_CONSTANT = 0x23,
    OP_SHIFT_LEFT = 0x24,
    OP_AT_LEAST = 0x2a,
    OP_LITERAL_0 = 0x30,
    OP_REGISTER_0 = 0x50,
    OP_BASED_0 = 0x70
};
enum { STACK_DEPTH = 8 };

uint64_t frame_step_load(struct stack_walk *walk, uint64_t address)
{
    uint64_t value = 0;
    if (address && !frame_step_may_be_off_stack(walk->fetch, address) &&
        fetch_is_direct(walk->fetch, address, sizeof value))
        __builtin_memcpy(&value, (const void *)address, sizeof value);
    else if (!runtime_read(walk->fetch->agent, thread_buffer_vtid(walk->fetch->thread_buffer),
                           &value, address, sizeof value))
        walk->has_failed = true;
    return value;
}

static uint64_t read_register(struct stack_walk *walk, uint32_t number)
{
    walk->has_failed |= number >= CPU_UNWOUND_REGISTERS;
    if (!walk->has_failed && !(walk->known >> number & 1))
        walk->has_failed = walk->lacks_register = true;
    return walk->has_failed ? 0 : walk->registers[number];
}

static uint64_t combine(struct stack_walk *walk, unsigned op, uint64_t a, uint64_t b)
{
    switch (op) {
    case OP_AND:
        return a & b;
    case OP_MINUS:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_PLUS:
        return a + b;
    case OP_SHIFT_LEFT:
        return a << b % 64;
    case OP_AT_LEAST:
        return (int64_t)a >= (int64_t)b;
    default:
        walk->has_failed = true;
        return 0;
    }
}

static uint64_t compute(struct stack_walk *walk, int32_t offset, uint64_t frame)
{
    struct range entries = walk->object->entries;
    struct cfi_reader reader = {(const uint8_t *)entries.start + offset,
                                (const uint8_t *)entries.end, false};
    uint64_t length = cfi_variable(&reader, false);
    reader.end = reader.at + length; // checked when the rule was read
    uint64_t stack[STACK_DEPTH] = {frame};
    unsigned top = 0;
    while (reader.at < reader.end && !walk->has_failed) {
        unsigned op = (unsigned)cfi_fixed(&reader, 1, false);
        bool has_room = top + 1 < STACK_DEPTH;
        if (op >= OP_LITERAL_0 && op < OP_REGISTER_0 && has_room) {
            stack[++top] = op - OP_LITERAL_0;
        } else if (op - OP_BASED_0 < CPU_UNWOUND_REGISTERS && has_room) {
            stack[++top] = read_register(walk, op - OP_BASED_0) + cfi_variable(&reader, true);
        } else if (op == OP_DEREF) {
            stack[top] = frame_step_load(walk, stack[top]);
        } else if (op == OP_PLUS_CONSTANT) {
            stack[top] += cfi_variable(&reader, false);
        } else if (top) {
            top--;
            stack[top] = combine(walk, op, stack[top], stack[top + 1]);
        } else {
            walk->has_failed = true;
        }
    }
    return stack[top];
}

static uint64_t recover(struct stack_walk *walk, const struct cfi_rules *rules, unsigned number,
                        uint64_t frame)
{
    int32_t operand = rules->operands[number];
    switch (rules->kinds[number]) {
    case RULE_SAME:
        return number == CPU_STACK_REGISTER ? frame : walk->registers[number];
    case RULE_AT_OFFSET:
        return frame_step_load(walk, frame + (uint64_t)operand);
    case RULE_IS_OFFSET:
        return frame + (uint64_t)operand;
    case RULE_IN_REGISTER:
        return read_register(walk, (uint32_t)operand);
    case RULE_AT_EXPRESSION:
        return frame_step_load(walk, compute(walk, operand, frame));
    case RULE_IS_EXPRESSION:
        return compute(walk, operand, frame);
    default:
        return 0;
    }
}

static __attribute__((noinline)) void step_out(struct stack_walk *walk,
                                               const struct cfi_rules *rules)
{
    uint64_t frame =
        rules->frame_register == CFI_BY_EXPRESSION
            ? compute(walk, rules->frame_operand, 0)
            : read_register(walk, rules->frame_register) + (uint64_t)rules->frame_operand;
    uint64_t callers[CPU_UNWOUND_REGISTERS];
    for (unsigned number = 0; number < CPU_UNWOUND_REGISTERS; number++)
        callers[number] = recover(walk, rules, number, frame);
    runtime_copy(walk->registers, callers, sizeof callers);
    for (unsigned number = 0; number < CPU_UNWOUND_REGISTERS; number++)
        walk->known |= (uint32_t)(rules->kinds[number] != RULE_SAME) << number;
}

void frame_step(struct stack_walk *walk, uint64_t pc)
{
    struct cfi_rules rules;
    const struct agent *agent = walk->fetch->agent;
    if (direct_reads_has_hole(&agent->direct, unwind_object_rules(agent, walk->object)) ||
        !cfi_find_rules(walk->object, pc, &rules)) {
        walk->has_failed = true;
        return;
    }
    step_out(walk, &rules);
    walk->is_return = !rules.is_signal_frame;
}
