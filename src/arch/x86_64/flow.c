#include "arch/x86_64/flow.h"

#include "arch/analysis.h"
#include "arch/x86_64/scan.h"
#include "arch/x86_64/slots.h"
#include "image/unwind.h"

// Instructions that follow one another, within one chunk.
struct run {
    uint64_t address, end;
};

struct walk {
    struct code *code;
    uint64_t entry;
    const struct map *entries;
    struct departures *departures;
    struct addresses pending;
    vec(struct run) runs;
    vec(struct chunk *) chunks;
    struct addresses stored_labels; // addresses in the code that it puts into memory
    struct addresses tables;        // outside the code, whose address it takes
    bool is_compiled;               // it has unwind rules
    bool has_computed_jump;
    const char *doubt;
};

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
    return jumps ? !to->mem.disp.value
                 : change.mnemonic == ZYDIS_MNEMONIC_LEA &&
                       operand_is_register(to, ZYDIS_REGISTER_RSP) &&
                       from->mem.disp.value == sizeof(uint64_t);
}

// Whether going to `target` from `chunk` ends this function's own part of the call.
static bool is_elsewhere(struct walk *walk, const struct chunk *chunk, uint64_t target)
{
    struct code *code = walk->code;
    if (target == walk->entry)
        return false;
    if (target - chunk->address < chunk->end - chunk->address)
        return walk->entries && target != chunk->address && map_get(walk->entries, target);
    const struct chunk *other = code_chunk_at(code, target);
    if (!other || (walk->entries && map_get(walk->entries, target)) ||
        (!other->function && slots_is_stub(code, target)))
        return true;
    const struct function *function = start_at(code, target);
    if (!function || function->address == walk->entry)
        return false;
    struct instruction first;
    ZydisRegister through;
    return (code_decode(code, target, &first) && flow_is_retpoline(code, &first, &through)) ||
           !analysis_refuse_entry(code->image, function);
}

static void depart(struct walk *walk, const struct instruction *at, uint64_t target, bool falls)
{
    const struct function *function = target ? start_at(walk->code, target) : NULL;
    vec_push(walk->departures,
             (struct departure){*at, function ? function->address : target, falls});
}

// Whether the bytes from `address` on read as instructions, up to one that does not continue, code
// that was reached before, or `end`.
static bool seems_code(const struct walk *walk, uint64_t address, uint64_t end)
{
    for (struct instruction at; address < end && !marks_has(&walk->code->visited, address);
         address += at.size) {
        if (!code_decode(walk->code, address, &at) ||
            (at.size > 1 && !at.bytes[0] && !at.bytes[1]) ||
            marks_has_any(&walk->code->visited, address + 1, address + at.size))
            return false;
        if (!instruction_continues(&at))
            break;
    }
    return true;
}

static bool is_stored_next(struct code *code, const struct instruction *load)
{
    struct instruction next;
    struct full_instruction loading, storing;
    if (!code_decode(code, instruction_end(load), &next))
        return false;
    instruction_expand(load, &loading);
    instruction_expand(&next, &storing);
    bool is_store = next.mnemonic == ZYDIS_MNEMONIC_MOV &&
                    storing.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
    return (is_store || next.mnemonic == ZYDIS_MNEMONIC_PUSH) &&
           operand_is_register(&storing.operands[is_store], loading.operands[0].reg.value);
}

// For an instruction with a RIP-relative operand.
static void note_operand(struct walk *walk, const struct chunk *chunk, const struct instruction *at)
{
    struct code *code = walk->code;
    if (at->target - code->low >= code->size) {
        if (at->mnemonic == ZYDIS_MNEMONIC_LEA)
            vec_push(&walk->tables, at->target);
    } else if (at->mnemonic == ZYDIS_MNEMONIC_LEA && is_stored_next(code, at)) {
        vec_push(&walk->stored_labels, at->target);
    } else if (at->mnemonic != ZYDIS_MNEMONIC_LEA ||
               at->target - chunk->address - 1 < chunk->end - chunk->address - 1) {
        marks_put(&code->data, at->target, true);
    }
}

// Says whether the next instruction is to be followed.
static bool step(struct walk *walk, struct chunk *chunk, const struct instruction *at)
{
    ZydisRegister through;
    if (at->field_size && !instruction_is_direct(at))
        note_operand(walk, chunk, at);
    switch (at->flow) {
    case FLOW_JUMP:
    case FLOW_BRANCH:
        if (is_elsewhere(walk, chunk, at->target))
            depart(walk, at, at->target, false);
        else
            vec_push(&walk->pending, at->target);
        return at->flow == FLOW_BRANCH;
    case FLOW_CALL:
        if (at->target - chunk->address - 1 >= chunk->function_end - chunk->address - 1 ||
            at->target == instruction_end(at) || !chunk->function ||
            (walk->entries && map_get(walk->entries, at->target)))
            return true;
        if (flow_is_retpoline(walk->code, at, &through))
            depart(walk, at, 0, false);
        else
            walk->doubt = "it calls into its own code";
        return false;
    case FLOW_INDIRECT_JUMP:
        walk->has_computed_jump |= !at->field_size;
        chunk->has_computed_jump |= !at->field_size;
        depart(walk, at, 0, false);
        return false;
    case FLOW_RETURN:
        depart(walk, at, 0, false);
        return false;
    case FLOW_TRAP: // a signal handler may resume after it
        return unwind_entry_at(walk->code->image, instruction_end(at)) &&
               seems_code(walk, instruction_end(at), chunk->function_end);
    default:
        return true;
    }
}

static void meet_chunk(struct walk *walk, struct chunk *chunk)
{
    vec_each (known, &walk->chunks)
        if (*known == chunk)
            return;
    vec_push(&walk->chunks, chunk);
    const struct unwind_entry *entry = unwind_entry_at(walk->code->image, chunk->address);
    if (entry && !unwind_find_landing_pads(walk->code->image, entry, &walk->pending))
        walk->doubt = "its table of exception handlers is damaged";
}

static void follow_run(struct walk *walk, uint64_t start)
{
    struct code *code = walk->code;
    struct chunk *chunk = marks_has(&code->visited, start) ? NULL : code_chunk_at(code, start);
    if (!chunk)
        return;
    meet_chunk(walk, chunk);
    struct instruction at;
    uint64_t address = start;
    // A call or a trap with only filler after it, up to the function's end, does not come back.
    for (bool goes_on = true, may_be_dead = false;
         goes_on && !marks_has(&code->visited, address);) {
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
            (walk->entries && address >= chunk->function_end && map_get(walk->entries, address));
        if (!goes_on || (may_be_dead && (address == chunk->function_end || is_at_entry)))
            break;
        if (is_at_entry && is_elsewhere(walk, chunk, address))
            depart(walk, &at, address, true);
        else if (is_at_entry)
            vec_push(&walk->pending, address);
        goes_on = !is_at_entry;
    }
    vec_push(&walk->runs, (struct run){start, address});
}

// Calls `visit` for each stretch of the function in `chunk` that no run covers.
static void visit_gaps(struct walk *walk, struct chunk *chunk, uint64_t end,
                       void (*visit)(struct walk *walk, struct chunk *chunk, struct run gap))
{
    uint64_t covered = chunk->address;
    vec_each (run, &walk->runs) {
        if (run->address < chunk->address || run->address >= end)
            continue;
        if (run->address > covered)
            visit(walk, chunk, (struct run){covered, run->address});
        covered = run->end > covered ? run->end : covered;
    }
    if (covered < end)
        visit(walk, chunk, (struct run){covered, end});
}

static bool is_entered_indirectly(struct walk *walk, const struct instruction *at)
{
    struct code *code = walk->code;
    // After a recovered panic, Go resumes at a call that no branch leads to.
    if (image_facts(code->image)->is_go && at->flow == FLOW_CALL)
        return true;
    if (walk->has_computed_jump && marks_has(&code->references->pinned, at->address))
        return true;
    vec_each (label, &walk->stored_labels)
        if (*label == at->address)
            return walk->has_computed_jump || unwind_entry_at(code->image, at->address);
    return false;
}

static void search_gap(struct walk *walk, struct chunk *chunk, struct run gap)
{
    if (walk->has_computed_jump)
        scan_offset_tables(walk->code, chunk);
    struct instruction at;
    for (uint64_t address = gap.address; address < gap.end && code_decode(walk->code, address, &at);
         address += at.size) {
        if (is_entered_indirectly(walk, &at) && seems_code(walk, address, gap.end))
            vec_push(&walk->pending, address);
        else if (marks_has(&walk->code->data, address) && !instruction_is_filler(&at))
            return;
    }
}

// A switch may have a case in a cold part that nothing else leads to.
static void read_table(struct walk *walk, uint64_t table)
{
    struct code *code = walk->code;
    size_t size = 0;
    const uint8_t *bytes = image_bytes_from(code->image, table, &size);
    for (size_t at = 0; table % sizeof(int32_t) == 0 && at + sizeof(int32_t) <= size;
         at += sizeof(int32_t)) {
        uint64_t target = table + read_distance(bytes + at);
        const struct chunk *chunk = code_chunk_at(code, target);
        struct instruction first;
        if (chunk == walk->chunks.items[0] || target == walk->chunks.items[0]->function_end)
            continue;
        if (!chunk || !chunk->function || !analysis_refuse_entry(code->image, chunk->function))
            return;
        if (target < chunk->function_end && code_find_start(code, target, &first))
            vec_push(&walk->pending, target);
    }
}

static void doubt_gap(struct walk *walk, struct chunk *chunk, struct run gap)
{
    (void)chunk;
    struct instruction at;
    for (uint64_t address = gap.address; address < gap.end && code_decode(walk->code, address, &at);
         address += at.size) {
        if (!at.bytes[0] || (marks_has(&walk->code->data, address) && !walk->is_compiled))
            return;
        if (at.flow == FLOW_RETURN)
            walk->doubt = "a computed jump may lead to code that graft can't find";
    }
}

static void adopt_gap(struct walk *walk, struct chunk *chunk, struct run gap)
{
    struct code *code = walk->code;
    struct instruction at;
    uint64_t address = gap.address;
    for (; address < gap.end && code_decode(code, address, &at) && instruction_end(&at) <= gap.end;
         address += at.size) {
        marks_put(&code->boundaries, address, true);
        chunk->has_computed_jump |= at.flow == FLOW_INDIRECT_JUMP && !at.field_size;
    }
    if (gap.end == chunk->end && address < gap.end) {
        chunk->decoded_end = address;
        chunk->is_broken = true;
    }
}

// The instructions that were reached overrule a sweep, which data may have led astray. All others
// of the chunk are found by a sweep between them.
static void adopt(struct walk *walk, struct chunk *chunk)
{
    struct code *code = walk->code;
    marks_copy(&code->boundaries, &code->visited, chunk->address, chunk->end);
    chunk->decoded_end = chunk->end;
    chunk->is_broken = false;
    visit_gaps(walk, chunk, chunk->end, adopt_gap);
}

static void follow_all(struct walk *walk)
{
    for (size_t followed = SIZE_MAX; walk->pending.count && followed != walk->runs.count;) {
        followed = walk->runs.count;
        while (walk->pending.count)
            follow_run(walk, walk->pending.items[--walk->pending.count]);
        ADDRESS_SORT(&walk->runs);
        vec_each (chunk, &walk->chunks)
            visit_gaps(walk, *chunk, (*chunk)->function_end, search_gap);
        for (; walk->has_computed_jump && walk->tables.count; walk->tables.count--)
            read_table(walk, *vec_last(&walk->tables));
    }
}

const char *flow_follow(struct code *code, uint64_t address, const struct map *entries,
                        struct departures *departures)
{
    struct chunk *own = code_chunk_at(code, address);
    if (!own)
        return "it is not in the code";
    struct walk walk = {.code = code,
                        .entry = address,
                        .entries = entries,
                        .departures = departures,
                        .is_compiled = unwind_entry_at(code->image, address)};
    vec_push(&walk.pending, address);
    follow_all(&walk);
    if (address == own->address && walk.has_computed_jump)
        visit_gaps(&walk, own, own->function_end, doubt_gap);
    if (address == own->address && !own->is_followed) {
        own->is_followed = true;
        adopt(&walk, own);
    }
    vec_each (run, &walk.runs)
        marks_move(&code->reached, &code->visited, run->address, run->end);
    vec_fini(&walk.pending);
    vec_fini(&walk.runs);
    vec_fini(&walk.chunks);
    vec_fini(&walk.stored_labels);
    vec_fini(&walk.tables);
    return walk.doubt;
}

bool flow_reaches(struct code *code, uint64_t address)
{
    const struct chunk *chunk = code_chunk_at(code, address);
    if (chunk && chunk->function && !chunk->is_followed && !marks_has(&code->reached, address)) {
        scoped_vec struct departures departures = {0};
        flow_follow(code, chunk->address, NULL, &departures);
    }
    return marks_has(&code->reached, address);
}
