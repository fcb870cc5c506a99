#include "arch/x86_64/window_draft.h"

#include "arch/x86_64/entry_kind.h"
#include "arch/x86_64/padding.h"
#include "image/unwind.h"

static const char call_must_stay[] =
    "a call there would have to move, which breaks a shadow stack; "
    "if the program has none, set GRAFT_SHADOW_STACKS=off";

// Go turns a fault into a panic, and gives up if it does not know the faulting address.
static bool may_fault_on_nil(const struct instruction *instruction)
{
    struct full_instruction full;
    instruction_expand(instruction, &full);
    for (size_t i = 0; i < full.info.operand_count && !instruction_is_filler(instruction); i++) {
        const ZydisDecodedOperand *operand = &full.operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN || operand->mem.segment == ZYDIS_REGISTER_FS)
            continue;
        // The prologue compares the stack pointer with a limit in the goroutine, which is in R14.
        ZydisRegister base = operand->mem.base;
        bool is_stack_check = instruction->mnemonic == ZYDIS_MNEMONIC_CMP &&
                              (base == ZYDIS_REGISTER_R14 ||
                               operand_is_register(&full.operands[0], ZYDIS_REGISTER_RSP));
        if (base != ZYDIS_REGISTER_RSP && base != ZYDIS_REGISTER_RIP && !is_stack_check)
            return true;
    }
    return false;
}

bool window_draft_needs_alias(const struct windows *windows, const struct instruction *instruction)
{
    return image_facts(windows->code->image)->is_go && may_fault_on_nil(instruction);
}

// An alias is pushed, which would damage the red zone of C code. Only that has unwind entries.
static bool can_have_alias(const struct windows *windows, const struct instruction *instruction)
{
    struct full_instruction full;
    instruction_expand(instruction, &full);
    for (size_t i = 0; i < full.info.operand_count; i++)
        if (operand_is_register(&full.operands[i], ZYDIS_REGISTER_RSP))
            return false;
    return instruction->flow == FLOW_ON && !instruction->is_stack_based &&
           !unwind_entry_at(windows->code->image, instruction->address);
}

static bool may_move(struct windows *windows, const struct instruction *instruction,
                     const struct tactic *tactic)
{
    if (!instruction->is_movable)
        return windows_refuse(windows, "an instruction there can't be moved");
    if (windows->keeps_calls && instruction_is_call(instruction))
        return windows_refuse(windows, call_must_stay);
    if (instruction_is_call(instruction) && tactic->moves_call &&
        !unwind_entry_at(windows->code->image, instruction->address) &&
        entry_kind_is_read_by_runtime(windows->code))
        return windows_refuse(windows,
                              "a call there would have to move, and its runtime reads calls");
    if (window_draft_needs_alias(windows, instruction))
        return can_have_alias(windows, instruction)
                   ? tactic->insists
                   : windows_refuse(windows, "Go must see a nil check there at its own address");
    // A thread that waits in a system call or takes a signal should be where unwinders know it.
    bool is_better_in_place =
        instruction->flow == FLOW_SYSCALL || instruction->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
        (instruction->flow == FLOW_TRAP &&
         instruction->address < code_chunk_at(windows->code, instruction->address)->function_end);
    return (tactic->insists || !is_better_in_place) &&
           (tactic->moves_call || !instruction_is_call(instruction));
}

static bool may_stay(const struct windows *windows, const struct instruction *last,
                     uint64_t jump_end)
{
    if (last->address < jump_end || instruction_is_filler(last) ||
        marks_has_any(&windows->island_bytes, last->address, instruction_end(last)))
        return false;
    // A branch may have to be redirected later, but most calls never are.
    const struct chunk *callee =
        last->flow == FLOW_CALL ? code_chunk_at(windows->code, last->target) : NULL;
    if (callee && callee->function)
        return callee->address == last->target && !references_lists_calls(callee);
    return !instruction_is_direct(last) || callee;
}

bool window_draft_gather(struct windows *windows, const struct attempt *attempt,
                         struct window_draft *draft)
{
    const struct window *around = windows_at(windows, attempt->start);
    draft->start = draft->end = around ? around->address : attempt->start;
    draft->count = 0;
    const struct chunk *chunk = code_chunk_at(windows->code, draft->start);
    uint64_t jump_end = draft->start + attempt->tactic.jump_size;
    uint64_t end = attempt->least_end > jump_end ? attempt->least_end : jump_end;
    if (end > chunk->end || marks_has_any(&windows->island_bytes, draft->start, jump_end))
        return windows_refuse(windows, windows_too_short);

    do {
        struct instruction *next = &draft->instructions[draft->count];
        if (draft->count && instruction_is_call(next - 1))
            return windows_refuse(windows, "a call returns into the bytes that a jump would cover");
        if (draft->count == WINDOW_MAX_INSTRUCTIONS ||
            !code_find_start(windows->code, draft->end, next))
            return windows_refuse(windows, windows_too_short);
        const struct window *touched = windows_at(windows, next->address);
        end = touched && touched->end > end ? touched->end : end;
        draft->end = instruction_end(next);
        draft->count++;
    } while (draft->end < end);

    const struct instruction *last = &draft->instructions[draft->count - 1];
    draft->is_last_in_place =
        may_stay(windows, last, attempt->moves_all ? attempt->least_end : jump_end);
    for (size_t i = 0; i < draft->count - draft->is_last_in_place; i++)
        if (!may_move(windows, &draft->instructions[i], &attempt->tactic))
            return false;
    if (marks_has_any(&windows->code->data, draft->start + 1, draft->end))
        return windows_refuse(windows, windows_entered);
    if (marks_has_any(&windows->exits, draft->start + 1,
                      draft->is_last_in_place ? last->address : draft->end))
        return windows_refuse(windows, "a thread may still be in an earlier probe there");
    return true;
}

static bool is_target(const struct branches *branches, uint64_t address)
{
    vec_each (branch, branches)
        if (branch->target == address)
            return true;
    return false;
}

bool window_draft_find_intruders(struct windows *windows, const struct window_draft *draft,
                                 struct branches *intruders)
{
    // Code enters an instruction only to skip a LOCK, so a lone one saves the scan of the image.
    enum { PREFIX_LOCK = 0xf0 };
    if (draft->count == 1 && draft->instructions[0].bytes[0] != PREFIX_LOCK)
        return true;
    if (!references_find(windows->code, draft->start + 1, draft->end, intruders))
        return windows_refuse(windows, windows_entered);

    size_t at_boundaries = 0;
    bool is_reached = true;
    for (const struct instruction *at = draft->instructions + 1;
         at < draft->instructions + draft->count; at++) {
        vec_each (intruder, intruders)
            at_boundaries += intruder->target == at->address;
        if (is_reached && instruction_continues(at - 1))
            continue;
        // A signal handler can resume after a trap, in the copy as well as here.
        is_reached = (is_reached && at[-1].flow == FLOW_TRAP) || is_target(intruders, at->address);
        if ((!is_reached && !instruction_is_filler(at)) ||
            !padding_hides_no_entry(windows->code, at))
            return windows_refuse(windows, windows_too_short);
    }
    return at_boundaries == intruders->count || windows_refuse(windows, windows_entered);
}
