#include "arch/x86_64/flow.h"

#include "arch/analysis.h"
#include "arch/x86_64/cold_name.h"
#include "arch/x86_64/flow_gaps.h"
#include "arch/x86_64/flow_walk.h"
#include "arch/x86_64/slots.h"
#include "image/unwind.h"

static const struct function *start_at(struct code *code, uint64_t address)
{
    enum { LANDING_SIZE = 4 };
    const struct chunk *chunk = code_chunk_at(code, address);
    struct instruction first;
    bool is_start =
        chunk && (address == chunk->address || (address == chunk->address + LANDING_SIZE &&
                                                code_decode(code, chunk->address, &first) &&
                                                first.mnemonic == ZYDIS_MNEMONIC_ENDBR64));
    return is_start ? chunk->function : NULL;
}

bool flow_is_retpoline(struct code *code, const struct instruction *call, ZydisRegister *through)
{
    enum { MAX_DISTANCE = 32 };
    struct instruction change, last;
    if (call->flow != FLOW_CALL || call->target - instruction_end(call) - 1 >= MAX_DISTANCE ||
        !code_decode(code, call->target, &change) || !change.is_stack_based ||
        !code_decode(code, instruction_end(&change), &last) || last.flow != FLOW_RETURN)
        return false;
    struct full_instruction full;
    instruction_expand(&change, &full);
    const ZydisDecodedOperand *to = &full.operands[0], *from = &full.operands[1];
    bool jumps = change.mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_REGISTER;
    *through = jumps ? from->reg.value : ZYDIS_REGISTER_NONE;
    return jumps ? !to->mem.disp.value && !to->mem.index && from->size == 64
                 : change.mnemonic == ZYDIS_MNEMONIC_LEA &&
                       operand_is_register(to, ZYDIS_REGISTER_RSP) &&
                       from->mem.disp.value == sizeof(uint64_t);
}

// Whether a jump to `target` stands for an indirect one.
static bool is_indirect_thunk(struct code *code, uint64_t target)
{
    struct instruction first;
    ZydisRegister through;
    return code_decode(code, target, &first) && flow_is_retpoline(code, &first, &through) &&
           through;
}

// Whether going to `target` from `chunk` ends this function's own part of the call.
static bool is_elsewhere(struct flow_walk *walk, const struct chunk *chunk, uint64_t target)
{
    struct code *code = walk->code;
    if (target == walk->entry)
        return false;
    if (target - chunk->address < chunk->end - chunk->address)
        return walk->entries && target != chunk->address && marks_has(walk->entries, target);
    const struct chunk *other = code_chunk_at(code, target);
    if (!other || (walk->entries && marks_has(walk->entries, target)) ||
        (!other->function && slots_is_stub(code, target)))
        return true;
    const struct function *function = start_at(code, target);
    if (!function || function->address == walk->entry)
        return false;
    if (function->symbol_count && is_cold_name(function->symbols[0]->name))
        return false;
    struct instruction first;
    ZydisRegister through;
    return (code_decode(code, target, &first) && flow_is_retpoline(code, &first, &through)) ||
           !analysis_refuse_entry(code->image, function);
}

static void depart(struct flow_walk *walk, const struct instruction *at, uint64_t target,
                   bool falls)
{
    const struct function *function = target ? start_at(walk->code, target) : NULL;
    vec_push(walk->departures,
             (struct departure){*at, function ? function->address : target, falls});
}

// Goes by the next few instructions after a LEA.
static enum use judge_use(struct code *code, const struct instruction *load)
{
    enum { MAX_INSTRUCTIONS = 6 };
    struct full_instruction full;
    instruction_expand(load, &full);
    ZydisRegister pointer = full.operands[0].reg.value;
    struct instruction at = *load;
    for (int i = 0; i < MAX_INSTRUCTIONS && code_decode(code, instruction_end(&at), &at); i++) {
        instruction_expand(&at, &full);
        bool is_store =
            at.mnemonic == ZYDIS_MNEMONIC_MOV && full.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
        if (!i && (is_store || at.mnemonic == ZYDIS_MNEMONIC_PUSH) &&
            operand_is_register(&full.operands[is_store], pointer))
            return USE_STORES;
        for (size_t k = 0; k < full.info.operand_count && !instruction_is_filler(&at); k++) {
            const ZydisDecodedOperand *operand = &full.operands[k];
            if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->mem.base == pointer &&
                (uint64_t)operand->mem.disp.value < sizeof(uint64_t))
                return USE_READS;
        }
        if (at.flow != FLOW_ON || instruction_writes(&full, pointer))
            break;
    }
    return USE_TAKES;
}

// For an instruction with a RIP-relative operand.
static void note_operand(struct flow_walk *walk, const struct chunk *chunk,
                         const struct instruction *at)
{
    struct code *code = walk->code;
    bool is_lea = at->mnemonic == ZYDIS_MNEMONIC_LEA;
    if (at->target - code->low >= code->size) {
        if (is_lea)
            vec_push(&walk->tables, at->target);
        return;
    }
    enum use use = is_lea ? judge_use(code, at) : USE_READS;
    if (use > flow_walk_use_of(walk, at->target))
        map_put(&walk->uses, at->target, (void *)(uintptr_t)use);
    bool is_inside = at->target > chunk->address && at->target < chunk->end;
    if (use == USE_READS ? !is_lea || at->target != chunk->address : use == USE_TAKES && is_inside)
        marks_put(&code->data, at->target, true);
}

static void note_computed_jump(struct flow_walk *walk, struct chunk *chunk)
{
    walk->has_computed_jump = chunk->has_computed_jump = true;
}

static void note_indirect_jump(struct flow_walk *walk, struct chunk *chunk,
                               const struct instruction *at)
{
    if (at->field_size) {
        // A variable may hold a label.
        struct slot slot = slots_find(walk->code, at->target);
        walk->has_computed_jump |= !slot.name && !slot.address;
        return;
    }
    note_computed_jump(walk, chunk);
    struct full_instruction full;
    instruction_expand(at, &full);
    if (full.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY && !full.operands[0].mem.base)
        vec_push(&walk->tables, (uint64_t)full.operands[0].mem.disp.value);
}

// The rest of a retpoline is code too, but its RET is no exit of its own.
static void cover_retpoline(struct flow_walk *walk, const struct instruction *call)
{
    struct instruction at;
    uint64_t address = call->target;
    for (int i = 0; i < 2 && code_decode(walk->code, address, &at); i++, address += at.size)
        marks_put(&walk->code->visited, address, true);
    vec_push(&walk->runs, (struct run){call->target, address});
    if (flow_walk_seems_code(walk, instruction_end(call), call->target))
        vec_push(&walk->pending, instruction_end(call));
}

// Says whether the next instruction is to be followed.
static bool step(struct flow_walk *walk, struct chunk *chunk, const struct instruction *at)
{
    ZydisRegister through;
    if (at->field_size && !instruction_is_direct(at))
        note_operand(walk, chunk, at);
    switch (at->flow) {
    case FLOW_JUMP:
    case FLOW_BRANCH:
        if (is_elsewhere(walk, chunk, at->target)) {
            depart(walk, at, at->target, false);
            if (is_indirect_thunk(walk->code, at->target))
                note_computed_jump(walk, chunk);
        } else {
            vec_push(&walk->pending, at->target);
        }
        return at->flow == FLOW_BRANCH;
    case FLOW_CALL:
        if (at->target - chunk->address - 1 >= chunk->function_end - chunk->address - 1 ||
            at->target == instruction_end(at) || !chunk->function ||
            (walk->entries && marks_has(walk->entries, at->target)))
            return true;
        if (!flow_is_retpoline(walk->code, at, &through)) {
            walk->doubt = "it calls into its own code";
            return false;
        }
        if (through)
            note_computed_jump(walk, chunk);
        cover_retpoline(walk, at);
        depart(walk, at, 0, false);
        return false;
    case FLOW_INDIRECT_JUMP:
        note_indirect_jump(walk, chunk, at);
        depart(walk, at, 0, false);
        return false;
    case FLOW_RETURN:
        depart(walk, at, 0, false);
        return false;
    case FLOW_TRAP: // a signal handler may resume after it
        return unwind_entry_at(walk->code->image, instruction_end(at)) &&
               flow_walk_seems_code(walk, instruction_end(at), chunk->function_end);
    default:
        return true;
    }
}

static void meet_chunk(struct flow_walk *walk, struct chunk *chunk)
{
    if (chunk->walk == walk->code->walk_count)
        return;
    chunk->walk = walk->code->walk_count;
    vec_push(&walk->chunks, chunk);
    const struct unwind_entry *entry = unwind_entry_at(walk->code->image, chunk->address);
    if (entry && !unwind_find_landing_pads(walk->code->image, entry, &walk->pending))
        walk->doubt = "its table of exception handlers is damaged";
}

static void follow_run(struct flow_walk *walk, uint64_t start)
{
    struct code *code = walk->code;
    struct chunk *chunk = marks_has(&code->visited, start) ? NULL : code_chunk_at(code, start);
    if (!chunk)
        return;
    meet_chunk(walk, chunk);
    struct instruction at;
    uint64_t address = start;
    // A call or a trap with only filler after it, up to data or the function's end, does not come
    // back.
    for (bool goes_on = true, may_be_dead = false;
         goes_on && !marks_has(&code->visited, address);) {
        size_t size = address < chunk->function_end ? chunk_plain_size(chunk, address) : 0;
        if (size && address + size < chunk->function_end) {
            marks_put(&code->visited, address, true);
            address += size;
            may_be_dead = false;
            continue;
        }
        if (!code_decode(code, address, &at)) {
            walk->doubt = "some of its code can't be decoded";
            break;
        }
        marks_put(&code->visited, address, true);
        address = instruction_end(&at);
        goes_on = step(walk, chunk, &at);
        if (!instruction_is_filler(&at) || at.flow == FLOW_TRAP)
            may_be_dead = instruction_is_call(&at) || at.flow == FLOW_TRAP;
        bool is_at_entry =
            address == chunk->end ||
            (walk->entries && address >= chunk->function_end && marks_has(walk->entries, address));
        if (!goes_on || (may_be_dead && (address == chunk->function_end || is_at_entry ||
                                         flow_walk_use_of(walk, address) == USE_READS)))
            break;
        if (is_at_entry && is_elsewhere(walk, chunk, address))
            depart(walk, &at, address, true);
        else if (is_at_entry)
            vec_push(&walk->pending, address);
        goes_on = !is_at_entry;
    }
    vec_push(&walk->runs, (struct run){start, address});
}

// The instructions that were reached overrule a sweep, which data may have led astray.
static void adopt(struct flow_walk *walk, struct chunk *chunk)
{
    struct code *code = walk->code;
    const struct run *first = &walk->runs.items[flow_walk_first_run(walk, chunk)], *end = first;
    bool is_astray = false, has_overlap = false;
    for (; end <= vec_last(&walk->runs) && end->address < chunk->end; end++) {
        marks_add(&code->reached, &code->visited, end->address, end->end);
        has_overlap |= end > first && end->address < end[-1].end;
        is_astray |= (end->address < chunk->decoded_end || chunk->is_broken) &&
                     !marks_has(&code->boundaries, end->address);
    }
    if (is_astray)
        code_restart_sweep(code, chunk);
    for (const struct run *run = first; run < end && !has_overlap && chunk->address == walk->entry;
         run++)
        code_sweep_run(code, chunk, run->address, run->end);
}

static void follow_all(struct flow_walk *walk)
{
    // Each round finds the labels that the code of the one before has stored, and visits all gaps.
    enum { MAX_ROUNDS = 64 };
    size_t followed = SIZE_MAX;
    for (int round = 0; walk->pending.count && followed != walk->runs.count; round++) {
        if (round == MAX_ROUNDS) {
            walk->doubt = flow_walk_unseen_code;
            return;
        }
        followed = walk->runs.count;
        while (walk->pending.count)
            follow_run(walk, walk->pending.items[--walk->pending.count]);
        ADDRESS_SORT(&walk->runs);
        flow_gaps_search(walk);
    }
}

const char *flow_follow(struct code *code, uint64_t address, const struct marks *entries,
                        struct departures *departures)
{
    struct chunk *own = code_chunk_at(code, address);
    if (!own)
        return "it is not in the code";
    struct flow_walk walk = {
        .code = code, .entry = address, .entries = entries, .departures = departures};
    code->walk_count++;
    own->is_followed |= address == own->address;
    enum { TYPICAL_RUNS = 48 };
    vec_reserve(&walk.pending, TYPICAL_RUNS);
    vec_reserve(&walk.runs, TYPICAL_RUNS);
    vec_push(&walk.pending, address);
    follow_all(&walk);
    vec_each (chunk, &walk.chunks) {
        adopt(&walk, *chunk);
        flow_gaps_doubt(&walk, *chunk);
    }
    vec_each (run, &walk.runs)
        marks_clear(&code->visited, run->address, run->end);
    vec_fini(&walk.pending);
    vec_fini(&walk.runs);
    vec_fini(&walk.chunks);
    map_fini(&walk.uses);
    vec_fini(&walk.tables);
    return walk.doubt;
}

void flow_survey(struct code *code, struct chunk *chunk)
{
    scoped_vec struct departures departures = {0};
    if (chunk && chunk->function && !chunk->is_followed)
        flow_follow(code, chunk->address, NULL, &departures);
}

bool flow_reaches(struct code *code, uint64_t address)
{
    flow_survey(code, code_chunk_at(code, address));
    return marks_has(&code->reached, address);
}

bool flow_may_be_data(struct code *code, uint64_t address)
{
    enum { MAX_LOOKBACK = 1024 };
    if (flow_reaches(code, address))
        return false;
    const struct chunk *chunk = code_chunk_at(code, address);
    struct instruction at;
    for (uint64_t end = address; chunk && end > chunk->address && address - end < MAX_LOOKBACK;) {
        if (marks_has(&code->data, end))
            return true;
        bool is_found = code_find(code, end - 1, &at);
        if (is_found && marks_has(&code->reached, at.address))
            return false;
        if (address < chunk->function_end && !(is_found && instruction_is_filler(&at)))
            return true;
        if (is_found && marks_has_any(&code->data, at.address, end))
            return true;
        end = is_found ? at.address : end - 1;
    }
    return false;
}

bool analysis_jumps_to(struct image *image, uint64_t start, uint64_t end, uint64_t target)
{
    struct code *code = code_of(image);
    struct instruction instruction;
    for (; start < end && code_find(code, start, &instruction);
         start = instruction_end(&instruction))
        if ((instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH) &&
            instruction.target == target)
            return true;
    return false;
}

bool analysis_is_instruction(struct image *image, uint64_t address, uint64_t *before,
                             uint64_t *after)
{
    struct code *code = code_of(image);
    struct instruction holder, next;
    flow_reaches(code, address); // which tells data from code
    *before = *after = 0;
    if (!code_find(code, address, &holder))
        return false;
    if (holder.address == address)
        return true;
    *before = holder.address;
    *after = code_find(code, instruction_end(&holder), &next) ? next.address : 0;
    return false;
}
