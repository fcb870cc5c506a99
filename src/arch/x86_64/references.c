#include "arch/x86_64/references.h"

#include "arch/x86_64/block.h"
#include "arch/x86_64/cold_name.h"
#include "arch/x86_64/flow.h"
#include "arch/x86_64/scan.h"
#include "image/unwind.h"

#include <string.h>

struct query {
    struct code *code;
    uint64_t start, end;               // of the targets
    uint64_t source_start, source_end; // of the short branches that matter
    struct branches *branches;         // NULL to take any candidate for a pin
    bool is_pinned;
    bool is_for_change; // the branches may be rewritten, so they must surely be code
    bool has_doubtful_branch;
};

static bool is_reached(struct code *code, uint64_t byte)
{
    struct instruction holder;
    return code_find(code, byte, &holder) && marks_has(&code->reached, holder.address);
}

// Whether a distance and the opcode before it may be data, or code that data hides from the sweep.
static bool is_doubtful(struct code *code, const struct chunk *chunk, uint64_t field)
{
    return field > chunk->address && !is_reached(code, field) && !is_reached(code, field - 1) &&
           (field <= chunk->function_end || flow_may_be_data(code, field));
}

// Go's own functions have dead code but hide none, so one that decodes to its end is as it seems.
static bool is_plain_go(struct code *code, struct chunk *chunk, uint64_t field)
{
    return image_facts(code->image)->is_go && field < chunk->function_end &&
           !unwind_entry_at(code->image, field) && code_decode_chunk(code, chunk);
}

// Looks at the instruction around `field`, bytes that would be a distance to one of the targets.
static void examine(struct query *query, uint64_t field)
{
    struct instruction source;
    struct chunk *chunk = code_chunk_at(query->code, field);
    query->is_pinned |= !query->branches;
    if (!chunk || !query->branches)
        return;
    if (query->is_for_change)
        flow_survey(query->code, chunk);
    bool is_found = code_find(query->code, field, &source);
    if (query->is_for_change && is_doubtful(query->code, chunk, field)) {
        if (is_found && !source.field_size && is_plain_go(query->code, chunk, field))
            return;
        query->is_pinned = true;
        query->has_doubtful_branch |= !is_found || source.mnemonic != ZYDIS_MNEMONIC_LEA;
        return;
    }
    if (!is_found) {
        // Undecodable bytes are data if they follow a function, and unknown code if they are in
        // one.
        query->is_pinned |= field < chunk->function_end ||
                            chunk->decoded_end < chunk->function_end || !chunk->function;
        return;
    }
    if (!source.field_size || source.address + source.field_offset != field ||
        source.target < query->start || source.target >= query->end)
        return;
    bool is_code = field < chunk->function_end || code_decode_chunk(query->code, chunk);
    if (is_code && instruction_is_direct(&source) && source.is_movable)
        vec_push(query->branches, source);
    else
        query->is_pinned = true;
}

static void find_far(struct query *query)
{
    const struct code *code = query->code;
    const struct reference_index *references = scan_references(query->code);
    uint64_t start = query->start - code->low, end = query->end - code->low;
    for (uint64_t bucket = start / SCAN_BUCKET_SIZE; bucket * SCAN_BUCKET_SIZE < end; bucket++) {
        scan_each (far, references, bucket) {
            uint64_t field = code->low + far->field;
            if (far->target >= start && far->target < end && field >= query->source_start &&
                field < query->source_end)
                examine(query, field);
        }
    }
}

struct near_search {
    struct query *query;
    uint64_t address; // of the first byte
};

// Compares the targets modulo 256.
static inline block pick_short_branches(void *context, const uint8_t *bytes, size_t offset)
{
    static const block lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const struct near_search *search = context;
    uint64_t last = search->query->end - search->query->start - 1;
    uint8_t base = (uint8_t)(search->address + offset + SHORT_JUMP_SIZE - search->query->start);
    return (block)(block_at(bytes + 1) + lanes + base <=
                   (uint8_t)(last < UINT8_MAX ? last : UINT8_MAX)) &
           (block_match(bytes, ~CONDITION_MASK, OPCODE_JCC_SHORT) |
            block_match(bytes, ~0xb, OPCODE_LOOPNE)); // with JMP, and three that are no such branch
}

static inline void visit_short_branch(void *context, const uint8_t *bytes, size_t offset)
{
    const struct near_search *search = context;
    uint64_t field = search->address + offset + 1;
    uint64_t target = field + 1 + read_short_distance(bytes + 1);
    if (opcode_is_short_branch(*bytes) && target >= search->query->start &&
        target < search->query->end)
        examine(search->query, field);
}

static void find_near(struct query *query)
{
    enum { REACH = 130 };
    const struct region *region = image_region_at(query->code->image, query->start);
    uint64_t first =
        query->start - region->address > REACH ? query->start - REACH : region->address;
    uint64_t end = region->address + region->size;
    first = first > query->source_start ? first : query->source_start;
    end = end < query->end + REACH ? end : query->end + REACH;
    end = end < query->source_end ? end : query->source_end;

    size_t offset = first - region->address;
    if (first + 1 < end)
        block_scan(region->bytes + offset, end - first - 1, region->size - offset,
                   &(struct near_search){query, first}, pick_short_branches, visit_short_branch);
}

static void find_all(struct query *query)
{
    find_far(query);
    find_near(query);
}

static struct query query_for(struct code *code, uint64_t target, struct branches *branches)
{
    return (struct query){code, target, target + 1, 0, UINT64_MAX, .branches = branches};
}

bool references_find(struct code *code, uint64_t start, uint64_t end, struct branches *branches)
{
    if (start >= end)
        return true;
    struct chunk *chunk = code_chunk_at(code, start);
    if (!chunk || end > chunk->end)
        return false;
    const struct reference_index *references = scan_references(code);
    scan_labels(code, chunk);
    enum { FIRST_BYTES = 12 };
    if (start - chunk->address > FIRST_BYTES)
        scan_offset_tables(code, chunk);
    if (marks_has_any(&references->pinned, start, end) || marks_has(&references->starts, start))
        return false;

    struct query query = {code, start, end, 0, UINT64_MAX, branches, .is_for_change = true};
    find_all(&query);
    return !query.is_pinned;
}

// Returns whether all references to the start of a function are jumps.
static bool find_jumps_to(struct code *code, const struct function *function,
                          struct branches *jumps)
{
    if (!code_chunk_at(code, function->address))
        return false;
    const struct reference_index *references = scan_references(code);
    if (marks_has(&references->called, function->address) ||
        marks_has(&references->pinned, function->address))
        return false;
    struct query query = query_for(code, function->address, jumps);
    find_all(&query);
    return !query.is_pinned;
}

bool references_lists_calls(const struct chunk *callee)
{
    return callee->function && callee->end == callee->address + 1;
}

// The loader publishes this function's address for debuggers to break on, but only it calls it.
static bool is_loader_hook(const struct function *function)
{
    for (size_t i = 0; i < function->symbol_count; i++)
        if (strcmp(function->symbols[i]->name, "_dl_debug_state") == 0)
            return true;
    return false;
}

static bool has_indirect_entry(struct code *code, const struct function *function)
{
    const struct image_facts *facts = image_facts(code->image);

    uint64_t address = function->address;
    struct instruction before;
    return marks_has(&code->references->pinned, address) ||
           marks_has(&code->references->cases, address) || !code_find(code, address - 1, &before) ||
           (instruction_continues(&before) &&
            (!instruction_is_filler(&before) || flow_reaches(code, before.address))) ||
           (facts->header->e_type == ET_EXEC && scan_is_immediate(code, address));
}

bool references_find_callers(struct code *code, const struct function *function,
                             struct branches *callers)
{
    const struct chunk *chunk = code_chunk_at(code, function->address);
    if (chunk->address != function->address || !references_lists_calls(chunk))
        return false;
    struct query query = query_for(code, function->address, callers);
    query.is_for_change = true;
    find_all(&query);
    if (is_loader_hook(function))
        return callers->count;
    return !query.is_pinned && !has_indirect_entry(code, function);
}

bool references_is_branched_to(struct code *code, const struct function *function)
{
    scoped_vec struct branches jumps = {0};
    struct query query = query_for(code, function->address, &jumps);
    find_all(&query);
    return jumps.count || marks_has(&code->references->called, function->address);
}

bool references_may_branch_to(struct code *code, uint64_t address)
{
    if (!code_chunk_at(code, address))
        return false;
    struct query query = query_for(code, address, NULL);
    find_all(&query);
    return query.is_pinned;
}

static bool jumps_inside(struct code *code, const struct function *from, const struct function *to)
{
    struct instruction at;
    for (uint64_t address = from->address;
         function_holds(from, address) && code_decode(code, address, &at); address += at.size)
        if (instruction_is_direct(&at) && function_holds(to, at.target - 1) &&
            function_holds(to, at.target))
            return true;
    return false;
}

static const struct function *find_parent(struct code *code, const struct function *part)
{
    if (part->symbol_count && !is_cold_name(part->symbols[0]->name))
        return NULL;
    scoped_vec struct branches jumps = {0};
    if (!find_jumps_to(code, part, &jumps))
        return NULL;

    const struct function *parent = NULL;
    bool is_conditional = false;
    vec_each (jump, &jumps) {
        if (function_holds(part, jump->address))
            continue;
        const struct function *source = image_own_function_at(code->image, jump->address);
        if (!source || (parent && source != parent))
            return NULL;
        parent = source;
        is_conditional |= jump->flow == FLOW_BRANCH;
    }
    if (!parent || part->symbol_count)
        return parent;
    if (!is_conditional && !jumps_inside(code, part, parent))
        return NULL;
    // clang makes conditional tail calls, which look the same; only a name can tell them apart.
    const struct function *named = image_function_at(code->image, part->address);
    return !named || !named->symbol_count || is_cold_name(named->symbols[0]->name) ? parent : NULL;
}

bool references_is_part(struct code *code, const struct function *function)
{
    if (function->symbol_count)
        return is_cold_name(function->symbols[0]->name);
    // A switch can have a case in a cold part. Its table can also point just past its own function.
    const struct reference_index *references = scan_references(code);
    uint64_t address = function->address;
    const struct chunk *before =
        marks_has(&references->cases, address) ? code_chunk_at(code, address - 1) : NULL;
    if (before && before->function_end != address && !marks_has(&references->called, address) &&
        !marks_has(&references->pinned, address))
        return true;

    // gcc puts a NOP before a part that starts with a landing pad, as offset 0 would mean none.

    struct chunk *chunk = code_chunk_at(code, address);
    if (chunk && chunk->bytes[address - chunk->address] == OPCODE_NOP) {
        scan_labels(code, chunk);
        if (marks_has(&references->pinned, address + 1))
            return true;
    }
    return find_parent(code, function);
}

static bool is_named_part(const struct function *part, const struct function *function)
{
    const char *name = part->symbols[0]->name;
    if (!is_cold_name(name))
        return false;
    size_t length = (size_t)(cold_name_suffix(name) - name);
    for (size_t i = 0; i < function->symbol_count; i++)
        if (strncmp(function->symbols[i]->name, name, length) == 0 &&
            !function->symbols[i]->name[length])
            return true;
    return false;
}

static bool is_in_cold_part(struct code *code, const struct function *function, uint64_t address)
{
    const struct function *part = image_own_function_at(code->image, address);
    if (!part || function_holds(function, address))
        return false;
    if (part->symbol_count)
        return is_named_part(part, function);
    const struct function *parent = find_parent(code, part);
    return parent && parent->address == function->address;
}

bool references_find_loops(struct code *code, const struct function *function, uint64_t last,
                           struct branches *loops)
{
    const struct reference_index *references = scan_references(code);
    struct query query = {code,
                          function->address,
                          last + 1,
                          function->address,
                          function->address + function->size,
                          loops,
                          .is_for_change = true};
    find_all(&query);
    for (size_t i = loops->count; i--;)
        if (loops->items[i].flow == FLOW_CALL)
            vec_swap_remove(loops, i);

    // A cold part lies in another section, so its jumps are long. Tail calls look like them, and
    // are many, so whose they are is settled before they are decoded.
    uint64_t start = function->address - code->low, head = last - code->low;
    for (uint64_t bucket = start / SCAN_BUCKET_SIZE; bucket <= head / SCAN_BUCKET_SIZE; bucket++)
        scan_each (far, references, bucket)
            if ((far->target == start || far->target == head) && !far->is_lea &&
                is_in_cold_part(code, function, code->low + far->field))
                examine(&query, code->low + far->field);
    return !query.has_doubtful_branch && !marks_has(&references->table_loops, function->address);
}
