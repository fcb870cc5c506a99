#include "arch/x86_64/flow_gaps.h"

#include "arch/analysis.h"
#include "arch/x86_64/scan.h"
#include "image/unwind.h"

#include <string.h>

// Calls `visit` for each stretch of the function in `chunk` that no run covers.
static void visit_gaps(struct flow_walk *walk, struct chunk *chunk,
                       void (*visit)(struct flow_walk *walk, struct chunk *chunk, struct run gap))
{
    uint64_t covered = chunk->address;
    for (size_t i = flow_walk_first_run(walk, chunk);
         i < walk->runs.count && walk->runs.items[i].address < chunk->function_end; i++) {
        const struct run *run = &walk->runs.items[i];
        if (run->address > covered)
            visit(walk, chunk, (struct run){covered, run->address});
        covered = run->end > covered ? run->end : covered;
    }
    if (covered < chunk->function_end)
        visit(walk, chunk, (struct run){covered, chunk->function_end});
}

static bool is_entered_indirectly(struct flow_walk *walk, const struct instruction *at)
{
    struct code *code = walk->code;
    // After a recovered panic, Go resumes at a call that no branch leads to.
    if (image_facts(code->image)->is_go && at->flow == FLOW_CALL)
        return true;
    if (walk->has_computed_jump && marks_has(&code->references->pinned, at->address))
        return true;
    return flow_walk_use_of(walk, at->address) == USE_STORES &&
           (walk->has_computed_jump || unwind_entry_at(code->image, at->address));
}

static void search_gap(struct flow_walk *walk, struct chunk *chunk, struct run gap)
{
    struct instruction at;
    if (walk->has_computed_jump)
        scan_offset_tables(walk->code, chunk);
    for (uint64_t address = gap.address; address < gap.end &&
                                         flow_walk_use_of(walk, address) != USE_READS &&
                                         code_decode(walk->code, address, &at);) {
        uint64_t end =
            is_entered_indirectly(walk, &at) ? flow_walk_seems_code(walk, address, gap.end) : 0;
        if (end)
            vec_push(&walk->pending, address);
        else if (flow_walk_use_of(walk, address) == USE_TAKES && !instruction_is_filler(&at))
            return;
        address = end ? end : instruction_end(&at);
    }
}

// A switch may have a case in a cold part that nothing else leads to. Its table holds distances or
// addresses.
static void read_table(struct flow_walk *walk, uint64_t table, size_t width)
{
    struct code *code = walk->code;
    const struct reference_index *references = scan_references(code);
    const struct chunk *own = walk->chunks.items[0];
    size_t size = 0;
    const uint8_t *bytes = image_bytes_from(code->image, table, &size);
    for (size_t at = 0; table % width == 0 && at + width <= size; at += width) {
        uint64_t target = table + read_distance(bytes + at);
        if (width == sizeof target)
            memcpy(&target, bytes + at, sizeof target);
        if (target >= own->address && target <= own->function_end)
            continue;
        const struct chunk *chunk = code_chunk_at(code, target);
        struct instruction first;
        if (!chunk || !chunk->function ||
            !(marks_has(&references->pinned, target) || marks_has(&references->cases, target)) ||
            !analysis_refuse_entry(code->image, chunk->function))
            return;
        if (target < chunk->function_end && code_find_start(code, target, &first))
            vec_push(&walk->pending, target);
    }
}

void flow_gaps_search(struct flow_walk *walk)
{
    vec_each (chunk, &walk->chunks)
        visit_gaps(walk, *chunk, search_gap);
    if (!walk->has_computed_jump)
        return;
    addresses_sort(&walk->tables);
    vec_each (table, &walk->tables) {
        read_table(walk, *table, sizeof(int32_t));
        read_table(walk, *table, sizeof(uint64_t));
    }
    walk->tables.count = 0;
}

// For an instruction that was not reached: whether it leads anywhere but to the next one, or to
// code that was.
static bool may_leave(struct flow_walk *walk, const struct instruction *at)
{
    if (at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH)
        return !marks_has(&walk->code->visited, at->target) &&
               code_chunk_at(walk->code, at->target);
    return at->flow == FLOW_RETURN || at->flow == FLOW_INDIRECT_JUMP;
}

// Where a sweep can't tell code from data, a table or a pointer may still lead.
static void doubt_bytes(struct flow_walk *walk, uint64_t start, uint64_t end)
{
    for (uint64_t address = start; address < end; address++) {
        enum use use = flow_walk_use_of(walk, address);
        if (use != USE_READS && (use || marks_has(&walk->code->references->pinned, address)))
            walk->doubt = flow_walk_unseen_code;
    }
}

static void doubt_gap(struct flow_walk *walk, struct chunk *chunk, struct run gap)
{
    struct instruction at = {0};
    bool is_filler = true; // all of it so far
    for (; gap.address < gap.end; gap.address += at.size) {
        if (flow_walk_use_of(walk, gap.address) == USE_READS ||
            !code_decode(walk->code, gap.address, &at) || !at.bytes[0]) {
            doubt_bytes(walk, gap.address, gap.end);
            return;
        }
        is_filler &= instruction_is_filler(&at) && !flow_walk_use_of(walk, gap.address);
        if (!is_filler)
            doubt_bytes(walk, gap.address + 1,
                        instruction_end(&at) < gap.end ? instruction_end(&at) : gap.end);
        if (may_leave(walk, &at))
            walk->doubt = flow_walk_unseen_code;
    }
    // Assembly code may run on into the next function.
    if (!is_filler && gap.end == chunk->function_end && instruction_continues(&at) &&
        !instruction_is_call(&at) && !unwind_entry_at(walk->code->image, at.address))
        walk->doubt = flow_walk_unseen_code;
}

// The gaps of a neighbour are its own business, unless a computed jump is among the shared code.
static bool answers_for(struct flow_walk *walk, const struct chunk *chunk)
{
    if (chunk->address == walk->entry)
        return true;
    return chunk->function &&
           (chunk->has_computed_jump || analysis_refuse_entry(walk->code->image, chunk->function));
}

void flow_gaps_doubt(struct flow_walk *walk, struct chunk *chunk)
{
    if (walk->has_computed_jump && answers_for(walk, chunk))
        visit_gaps(walk, chunk, doubt_gap);
}
