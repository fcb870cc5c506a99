#include "arch/x86_64/padding.h"

#include "arch/x86_64/block.h"
#include "arch/x86_64/flow.h"
#include "arch/x86_64/references.h"

#include <string.h>

enum { LEAST_ALIGNMENT = 8 };

struct reach reach_of_short_branch(uint64_t branch_end)
{
    return (struct reach){branch_end > -INT8_MIN ? branch_end - -INT8_MIN : 1,
                          branch_end + INT8_MAX};
}

// Whether it is among a few bytes of filler that align known code.
static bool aligns_known_code(struct code *code, const struct instruction *filler)
{
    enum { MAX_ALIGNMENT = 16 };
    struct instruction at = *filler;
    uint64_t end = filler->address;
    while (!marks_has(&code->reached, end)) {
        if (end - filler->address >= MAX_ALIGNMENT || !code_find_start(code, end, &at) ||
            !instruction_is_filler(&at))
            return false;
        end = instruction_end(&at);
    }
    uint64_t alignment = end % MAX_ALIGNMENT ? LEAST_ALIGNMENT : MAX_ALIGNMENT;
    return end > filler->address && end % LEAST_ALIGNMENT == 0 && end - filler->address < alignment;
}

bool padding_hides_no_entry(struct code *code, const struct instruction *instruction)
{
    struct chunk *chunk = code_chunk_at(code, instruction->address);
    if (flow_may_be_data(code, instruction->address))
        return false;
    if (instruction->address >= chunk->function_end && chunk->function &&
        instruction_is_filler(instruction))
        return true;
    // The search for jump tables knows what compilers make; assembly code can compute anything.
    code_decode_chunk(code, chunk);
    return chunk->decoded_end >= chunk->function_end &&
           (!chunk->has_computed_jump || aligns_known_code(code, instruction));
}

static void add_places(struct code *code, const struct chunk *chunk, uint64_t start, uint64_t end,
                       struct reach reach, struct addresses *places)
{
    // Within a function, filler aligns the next label. Any other nop may be a probe point.
    enum { ENTRY_ROOM = 4 + NEAR_JUMP_SIZE };
    if (end - start < NEAR_JUMP_SIZE || (start < chunk->function_end && end % LEAST_ALIGNMENT))
        return;
    scoped_vec struct branches branches = {0};
    if (marks_has_any(&code->data, start, end) || flow_may_be_data(code, start) ||
        !references_find(code, start, end, &branches) || branches.count)
        return;

    // A tiny function needs the padding after it for its own jump, which may follow an ENDBR64.
    struct instruction first;
    bool is_marked =
        code_decode(code, chunk->address, &first) && first.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    uint64_t needed = chunk->address + (is_marked ? ENTRY_ROOM : NEAR_JUMP_SIZE);
    for (uint64_t place = end - NEAR_JUMP_SIZE; place >= start && place >= needed; place--)
        if (place >= reach.first && place <= reach.last)
            vec_push(places, place);
}

// Any five bytes of filler hold one of these pairs.
static inline block pick_filler(void *context, const uint8_t *bytes, size_t offset)
{
    (void)context, (void)offset;
    return (block_equal(bytes, OPCODE_ESCAPE) & block_equal(bytes + 1, 0x1f)) |
           ((block_equal(bytes, OPCODE_NOP) | block_equal(bytes, 0x66)) &
            block_equal(bytes + 1, OPCODE_NOP)) |
           (block_equal(bytes, OPCODE_INT3) & block_equal(bytes + 1, OPCODE_INT3));
}

static inline void note_filler(void *is_found, const uint8_t *bytes, size_t offset)
{
    (void)bytes, (void)offset;
    *(bool *)is_found = true;
}

// Most code has none, and need not be decoded.
static bool may_have_filler(const uint8_t *bytes, size_t size)
{
    bool is_found = false;
    if (size)
        block_scan(bytes, size - 1, size, &is_found, pick_filler, note_filler);
    return is_found;
}

static void find_in_chunk(struct code *code, struct chunk *chunk, struct reach reach,
                          struct addresses *places)
{
    enum { LOOKBACK = 32 };
    struct instruction at;
    uint64_t from =
        reach.first > chunk->address + LOOKBACK ? reach.first - LOOKBACK : chunk->address;
    uint64_t to = reach.last + LOOKBACK < chunk->end ? reach.last + LOOKBACK : chunk->end;
    if (!may_have_filler(chunk->bytes + (from - chunk->address), to - from))
        return;
    flow_survey(code, chunk);
    while (!code_find(code, from, &at))
        if (++from >= to)
            return;
    for (uint64_t address = instruction_end(&at); address < chunk->end && address <= reach.last;) {
        bool is_outside = chunk->function && address >= chunk->function_end;
        // A signal handler may resume after a trap, but not beyond the end of the function.
        bool is_dead = at.flow == FLOW_TRAP ? is_outside : !instruction_continues(&at);
        uint64_t start = address;
        if (!code_find_start(code, address, &at))
            return;
        is_dead |= is_outside && at.mnemonic == ZYDIS_MNEMONIC_INT3;
        address = instruction_end(&at);
        if (!is_dead || !instruction_is_filler(&at))
            continue;
        struct instruction next;
        while (address < chunk->end && code_find_start(code, address, &next) &&
               instruction_is_filler(&next))
            address = instruction_end(&next);
        add_places(code, chunk, start, address, reach, places);
    }
}

void padding_find(struct code *code, struct reach reach, struct addresses *places)
{
    for (uint64_t address = reach.first; address <= reach.last;) {
        struct chunk *chunk = code_chunk_at(code, address);
        if (chunk)
            find_in_chunk(code, chunk, reach, places);
        address = chunk ? chunk->end : address + 1;
    }
}
