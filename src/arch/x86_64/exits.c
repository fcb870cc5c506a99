#include "arch/exits.h"

#include "arch/x86_64/dwarf_registers.h"
#include "arch/x86_64/flow.h"
#include "arch/x86_64/frame_use.h"
#include "arch/x86_64/slots.h"
#include "image/unwind.h"

#include <string.h>

static const char unfit[] = "it leaves by an instruction that graft can't follow";

static bool is_deep(const struct unwind_frame *frame)
{
    return frame->base_register != DWARF_RSP || frame->base_offset > (int64_t)sizeof(uint64_t);
}

// Old compilers and assembly code may leave the epilogue out of their unwind rules.
static bool ignores_epilogue(struct code *code, uint64_t address, const struct unwind_frame *frame)
{
    struct instruction last;
    struct unwind_frame before;
    struct full_instruction full;
    if (!code_find(code, address - 1, &last) || last.flow != FLOW_ON ||
        last.mnemonic == ZYDIS_MNEMONIC_PUSH)
        return false;
    instruction_expand(&last, &full);
    bool is_by_stack = frame->base_register == DWARF_RSP;
    bool takes_down = is_by_stack ? instruction_writes(&full, ZYDIS_REGISTER_RSP)
                                  : frame->base_register == DWARF_RBP &&
                                        instruction_writes(&full, ZYDIS_REGISTER_RBP);
    return takes_down && unwind_frame_at(code->image, last.address, &before) &&
           before.base_register == frame->base_register && before.base_offset == frame->base_offset;
}

static bool has_frame(struct code *code, uint64_t address)
{
    struct unwind_frame frame;
    return unwind_frame_at(code->image, address, &frame) && is_deep(&frame) &&
           !ignores_epilogue(code, address, &frame);
}

// `push rax; ret` is a jump, unless the function has taken that address off the stack.
static bool is_pushed_jump(struct code *code, const struct instruction *at, bool is_return_moved)
{
    struct instruction last;
    return code_find(code, at->address - 1, &last) && last.mnemonic == ZYDIS_MNEMONIC_PUSH &&
           marks_has(&code->reached, last.address) && (!is_return_moved || last.field_size);
}

// `movsxd rax, [table + 4 * index]; add rax, table; jmp rax`, perhaps with others in between.
static bool adds_distance(struct code *code, const struct instruction *jump, ZydisRegister target)
{
    enum { MAX_INSTRUCTIONS = 8 };
    struct instruction at = *jump;
    bool has_sum = false;
    for (int i = 0;
         i < MAX_INSTRUCTIONS && code_find(code, at.address - 1, &at) && at.flow == FLOW_ON; i++) {
        struct full_instruction full;
        instruction_expand(&at, &full);
        if (!instruction_writes(&full, target))
            continue;
        if (has_sum || at.mnemonic != ZYDIS_MNEMONIC_ADD)
            return has_sum && at.mnemonic == ZYDIS_MNEMONIC_MOVSXD &&
                   full.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                   full.operands[1].mem.scale == sizeof(int32_t);
        has_sum = true;
    }
    return false;
}

// Whether it is a compiler's `switch`, and so needs no test as it runs.
static bool is_switch(struct code *code, const struct instruction *jump,
                      const ZydisDecodedOperand *operand, const struct function_exit *exit)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return unwind_entry_at(code->image, jump->address) &&
               adds_distance(code, jump, operand->reg.value);
    const uint8_t *table =
        operand->mem.base
            ? NULL
            : image_bytes(code->image, (uint64_t)operand->mem.disp.value, sizeof(uint64_t));
    uint64_t first = 0;
    if (table)
        memcpy(&first, table, sizeof first);
    return first > exit->start && first < exit->end;
}

static const char *add_indirect(struct code *code, const struct instruction *jump,
                                struct function_exit exit, struct function_exits *exits)
{
    struct full_instruction full;
    instruction_expand(jump, &full);
    if (has_frame(code, jump->address) || is_switch(code, jump, full.operands, &exit))
        return NULL;
    if (full.operands[0].size != 64 || full.info.address_width != 64 ||
        full.info.attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS))
        return unfit;
    exit.kind = jump->field_size ? EXIT_SLOT : EXIT_COMPUTED;
    exit.target = jump->target;
    vec_push(exits, exit);
    return NULL;
}

// The probe runs before the instruction, so it must be able to tell that the exit will be taken.
static bool is_foreseeable(const struct departure *departure)
{
    const struct instruction *at = &departure->instruction;
    if (at->flow == FLOW_BRANCH)
        return instruction_condition(at) >= 0;
    struct full_instruction full;
    if (departure->falls)
        instruction_expand(at, &full);
    return !departure->falls || !instruction_writes(&full, ZYDIS_REGISTER_RSP);
}

static const char *add_exit(struct code *code, const struct departure *departure,
                            struct function_exit exit, struct function_exits *exits)
{
    const struct instruction *at = &departure->instruction;
    struct instruction call = *at;
    ZydisRegister through;
    if (at->flow == FLOW_INDIRECT_JUMP)
        return add_indirect(code, at, exit, exits);
    if (!is_foreseeable(departure))
        return unfit;
    if (at->flow == FLOW_RETURN) {
        if (is_pushed_jump(code, at, exit.is_return_moved))
            return unfit;
        exit.kind = EXIT_RETURN;
    } else if (!departure->falls &&
               (!departure->target || code_decode(code, departure->target, &call)) &&
               flow_is_retpoline(code, &call, &through)) {
        if (through && has_frame(code, at->address))
            return NULL;
        if (!through && at->flow == FLOW_BRANCH)
            return unfit;
        exit.kind = through ? EXIT_REGISTER : EXIT_RETURN;
        exit.target = through;
    } else if (!departure->falls && slots_is_stub(code, departure->target)) {
        exit.kind = EXIT_SLOT;
        exit.target = slots_address_behind(code, departure->target);
    } else {
        exit.kind = departure->falls ? EXIT_FALL : EXIT_JUMP;
        exit.target = departure->target;
    }
    // Unwind rules may be wrong about the frame. The probe finds no call if there still is one.
    vec_push(exits, exit);
    return NULL;
}

// Where the callee pops its arguments, as in V8, it moves the return address above them first. A
// switch between coroutines pops the other one's.
static bool moves_return(struct code *code, const struct function *function)
{
    if (!function || image_facts(code->image)->is_go ||
        unwind_entry_at(code->image, function->address))
        return false;
    struct frame_use use = {0};
    frame_use_read(code, function, &use);
    frame_use_fini(&use);
    return use.touches_return_address || use.switches_stacks;
}

// The child's return would end the call in the memory that it shares with its parent.
static bool is_vfork(const struct function *function)
{
    for (size_t i = 0; function && i < function->symbol_count; i++) {
        const char *name = function->symbols[i]->name;
        if (strcmp(name + strspn(name, "_"), "vfork") == 0)
            return true;
    }
    return false;
}

struct entry_set {
    struct marks marks;
};

struct entry_set *entry_set_new(struct image *image)
{
    struct entry_set *set = xcalloc(1, sizeof *set);
    set->marks = code_new_marks(code_of(image));
    return set;
}

void entry_set_free(struct entry_set *set)
{
    marks_fini(&set->marks);
    free(set);
}

void entry_set_add(struct entry_set *set, uint64_t address)
{
    marks_put(&set->marks, address, true);
}

const char *exits_find(struct image *image, uint64_t address, const struct entry_set *entries,
                       struct function_exits *exits)
{
    struct code *code = code_of(image);
    scoped_vec struct departures departures = {0};
    const char *doubt = flow_follow(code, address, entries ? &entries->marks : NULL, &departures);
    if (doubt)
        return doubt;
    const struct function *function = code_chunk_at(code, address)->function;
    if (is_vfork(function))
        return "it returns in two processes that share a stack";
    bool is_return_moved = moves_return(code, function);
    vec_each (departure, &departures) {
        const struct instruction *at = &departure->instruction;
        const struct chunk *chunk = code_chunk_at(code, at->address);
        struct function_exit exit = {.address = at->address,
                                     .start = chunk->address,
                                     .end = chunk->function_end,
                                     .bytes = at->bytes,
                                     .size = at->size,
                                     .is_return_moved = is_return_moved};
        doubt = doubt ? doubt : add_exit(code, departure, exit, exits);
    }
    return doubt;
}
