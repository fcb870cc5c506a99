#include "arch/x86_64/relocate.h"

#include <string.h>

static void put(struct relocated *out, const void *bytes, size_t size)
{
    memcpy(out->bytes + out->size, bytes, size);
    out->size = (uint8_t)(out->size + size);
}

static void put_byte(struct relocated *out, unsigned byte)
{
    out->bytes[out->size++] = (uint8_t)byte;
}

// A distance counts from the end of its instruction, which is `trailing` bytes after its own.
static void put_distance(struct relocated *out, uint64_t target, size_t size, size_t trailing)
{
    int64_t distance = (int64_t)(target - (out->address + out->size + size + trailing));
    out->is_out_of_reach |=
        size == 1 ? distance != (int8_t)distance : distance != (int32_t)distance;
    put(out, &distance, size);
}

static void put_jump(struct relocated *out, uint64_t target, size_t size)
{
    put_byte(out, size == SHORT_JUMP_SIZE ? OPCODE_JMP_SHORT : OPCODE_JMP_NEAR);
    put_distance(out, target, size - 1, 0);
}

static void put_copy(struct relocated *out, const struct instruction *instruction, uint64_t target)
{
    if (!instruction->field_size) {
        put(out, instruction->bytes, instruction->size);
        return;
    }
    size_t field_end = (size_t)instruction->field_offset + instruction->field_size;
    put(out, instruction->bytes, instruction->field_offset);
    put_distance(out, target, instruction->field_size, instruction->size - field_end);
    put(out, instruction->bytes + field_end, instruction->size - field_end);
}

static void put_short_branch(struct relocated *out, const struct instruction *branch,
                             uint64_t target)
{
    uint8_t opcode = branch->bytes[branch->field_offset - 1];
    if ((opcode & ~CONDITION_MASK) == OPCODE_JCC_SHORT) {
        put_byte(out, OPCODE_ESCAPE);
        put_byte(out, OPCODE_JCC_NEAR | (opcode & CONDITION_MASK));
        put_distance(out, target, sizeof(int32_t), 0);
        return;
    }
    // JRCXZ and LOOP have no long form, so they hop to a jump that the other path skips.
    uint64_t taken = out->address + branch->size + SHORT_JUMP_SIZE;
    put_copy(out, branch, taken);
    put_jump(out, taken + NEAR_JUMP_SIZE, SHORT_JUMP_SIZE);
    put_jump(out, target, NEAR_JUMP_SIZE);
}

// The jump through the operand of an indirect call, once the return address is on the stack.
static void put_indirect_jump(struct relocated *out, const struct instruction *call,
                              uint64_t target)
{
    const uint8_t *modrm = call->bytes + call->modrm_offset;
    if (!call->is_stack_based) {
        size_t copied_modrm = (size_t)out->size + call->modrm_offset;
        put_copy(out, call, target);
        out->bytes[copied_modrm] = (uint8_t)((*modrm & ~MODRM_REG_MASK) | MODRM_REG_JMP);
        return;
    }
    uint64_t offset = sizeof(uint64_t);
    if (*modrm & MODRM_DISP8)
        offset += read_short_distance(modrm + 2);
    else if (*modrm & MODRM_DISP32)
        offset += read_distance(modrm + 2);
    put(out, call->bytes, call->modrm_offset);
    put_byte(out, MODRM_DISP32 | MODRM_REG_JMP | MODRM_SIB);
    put_byte(out, modrm[1]);
    put(out, &offset, sizeof(int32_t));
}

// Returns its address.
static uint64_t put_literal(struct relocated *out, uint64_t value)
{
    put(out, &value, sizeof value);
    return out->address + out->size - sizeof value;
}

static void put_push(struct relocated *out, uint64_t literal)
{
    put_byte(out, OPCODE_INDIRECT);
    put_byte(out, MODRM_REG_PUSH | MODRM_RIP);
    put_distance(out, literal, sizeof(int32_t), 0);
}

static void put_drop_slot(struct relocated *out)
{
    static const uint8_t lea_rsp[] = {REX | REX_W, OPCODE_LEA,
                                      MODRM_DISP8 | MODRM_REG_RSP | MODRM_SIB, SIB_RSP,
                                      sizeof(uint64_t)};
    put(out, lea_rsp, sizeof lea_rsp);
}

// The first two instructions only keep the processor's stack of predicted returns at the right
// depth. Without them, the return of every caller up the chain would be mispredicted too.
//
//     call 2f
//  1: .quad return_addr
//  2: lea  rsp, [rsp + 8]
//     push [rip + 1b]
//     jmp  target
static void put_call(struct relocated *out, const struct instruction *call, uint64_t target,
                     uint64_t return_addr)
{
    put_byte(out, OPCODE_CALL);
    put(out, &(int32_t){sizeof return_addr}, sizeof(int32_t));
    uint64_t literal = put_literal(out, return_addr);
    out->pushes[0].from = out->size;
    put_drop_slot(out);
    out->pushes[0].to = out->size;
    put_push(out, literal);
    out->pushes[1].from = out->size;
    if (call->flow == FLOW_CALL)
        put_jump(out, target, NEAR_JUMP_SIZE);
    else
        put_indirect_jump(out, call, target);
    out->pushes[1].to = out->size;
    out->push_count = 2;
}

struct relocated relocate_instruction(const struct instruction *instruction, uint64_t address,
                                      uint64_t target, uint64_t return_addr)
{
    struct relocated out = {.address = address};
    if (instruction_is_call(instruction))
        put_call(&out, instruction, target, return_addr);
    else if (instruction->flow == FLOW_JUMP)
        put_jump(&out, target, NEAR_JUMP_SIZE);
    else if (instruction->field_size == 1)
        put_short_branch(&out, instruction, target);
    else
        put_copy(&out, instruction, target);
    return out;
}

struct relocated relocate_with_alias(const struct instruction *instruction, uint64_t address,
                                     uint64_t target, uint64_t own_addr)
{
    struct relocated out = {.address = address};
    put_jump(&out, address + SHORT_JUMP_SIZE + sizeof own_addr, SHORT_JUMP_SIZE);
    put_push(&out, put_literal(&out, own_addr));
    put_copy(&out, instruction, target);
    put_drop_slot(&out);
    return out;
}

struct relocated relocate_jump(uint64_t address, uint64_t target, size_t size)
{
    struct relocated out = {.address = address};
    put_jump(&out, target, size);
    return out;
}

struct relocated relocate_distance(uint64_t address, uint64_t target, size_t size)
{
    struct relocated out = {.address = address};
    put_distance(&out, target, size, 0);
    return out;
}
