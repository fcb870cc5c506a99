#include "arch/x86_64/code.h"

#include "arch/x86_64/reference_index.h"

struct marks code_new_marks(const struct code *code)
{
    return (struct marks){xcalloc(code->size / 8 + 1, 1), code->low, code->size};
}

static void code_free(void *attachment)
{
    struct code *code = attachment;
    reference_index_free(code->references);
    arena_fini(&code->arena);
    map_fini(&code->slots);
    map_fini(&code->syscalls);
    free(code->ranks);
    marks_fini(&code->boundaries);
    marks_fini(&code->reached);
    marks_fini(&code->visited);
    marks_fini(&code->data);
    free(code->chunks);
    free(code);
}

enum { RANK_PAGE_SIZE = 256 };

static void index_functions(struct code *code)
{
    code->functions = image_own_functions(code->image, &code->function_count);
    size_t pages = code->size / RANK_PAGE_SIZE + 2, rank = 0;
    code->ranks = xcalloc(pages, sizeof *code->ranks);
    for (size_t page = 0; page < pages; page++) {
        while (rank < code->function_count &&
               code->functions[rank].address < code->low + page * RANK_PAGE_SIZE)
            rank++;
        code->ranks[page] = rank;
    }
}

struct code *code_of(struct image *image)
{
    struct code *code = image_attachment(image);
    if (code)
        return code;
    code = xcalloc(1, sizeof *code);
    code->image = image;
    size_t region_count = 0;
    const struct region *regions = image_regions(image, &region_count);
    code->are_regions_apart = true;
    for (size_t i = 0; i < region_count; i++) {
        code->are_regions_apart &=
            !i || regions[i].address - regions[i - 1].address >= regions[i - 1].size;
        if (!regions[i].is_code)
            continue;
        code->low = code->size ? code->low : regions[i].address;
        code->size = regions[i].address + regions[i].size - code->low;
    }
    code->size = code->size > INT32_MAX ? 0 : code->size;
    index_functions(code);
    code->chunks = xcalloc(code->function_count + region_count + 1, sizeof *code->chunks);
    code->recent = &code->chunks[code->function_count + region_count];
    code->boundaries = code_new_marks(code);
    code->reached = code_new_marks(code);
    code->visited = code_new_marks(code);
    code->data = code_new_marks(code);
    image_attach(image, code, code_free);
    return code;
}

struct chunk *code_seek_chunk(struct code *code, uint64_t address)
{
    if (address - code->low >= code->size)
        return NULL;
    size_t rank = code->ranks[(address - code->low) / RANK_PAGE_SIZE], region_count = 0;
    while (rank < code->function_count && code->functions[rank].address <= address)
        rank++;
    if (rank && address < code->chunks[rank - 1].end && code->are_regions_apart)
        return code->recent = &code->chunks[rank - 1];

    const struct region *region = image_region_at(code->image, address);
    if (!region || !region->is_code)
        return NULL;
    const struct function *function = rank && code->functions[rank - 1].address >= region->address
                                          ? &code->functions[rank - 1]
                                          : NULL;
    size_t region_index = (size_t)(region - image_regions(code->image, &region_count));
    struct chunk *chunk = &code->chunks[function ? rank - 1 : code->function_count + region_index];
    if (!chunk->end) {
        chunk->function = function;
        chunk->address = chunk->decoded_end = function ? function->address : region->address;
        chunk->bytes = region->bytes + (chunk->address - region->address);
        chunk->end = region->address + region->size;
        if (rank < code->function_count && code->functions[rank].address < chunk->end)
            chunk->end = code->functions[rank].address;
        chunk->function_end = chunk->address + (function ? function->size : 0);
        chunk->function_end = chunk->function_end < chunk->end ? chunk->function_end : chunk->end;
    }
    return code->recent = chunk;
}

// Returns `end` if there is none.
static uint64_t next_reached(const struct code *code, uint64_t address, uint64_t end)
{
    while (address < end && !marks_has(&code->reached, address))
        address++;
    return address;
}

// Decodes the next instruction of a chunk. Bytes that are none, or that would hide the start of one
// that was reached, are skipped up to that.
static bool advance(struct code *code, struct chunk *chunk, struct instruction *instruction)
{
    while (!chunk->is_broken) {
        uint64_t address = chunk->decoded_end;
        bool is_valid = chunk_decode(chunk, address, instruction);
        uint64_t end = is_valid ? instruction_end(instruction) : chunk->end;
        uint64_t next = !chunk->walk || marks_has(&code->reached, address)
                            ? end
                            : next_reached(code, address, end);
        if (next < end) {
            chunk->decoded_end = next;
        } else if (is_valid) {
            marks_put(&code->boundaries, address, true);
            chunk->has_computed_jump |=
                instruction->flow == FLOW_INDIRECT_JUMP && !instruction->field_size;
            chunk->decoded_end = end;
            return true;
        } else {
            chunk->is_broken = true;
        }
    }
    return false;
}

// A quicker advance(), over plain instructions that end no later than `end`.
static void sweep_plain(struct code *code, struct chunk *chunk, uint64_t end)
{
    uint64_t address = chunk->decoded_end;
    while (!chunk->is_broken && (!chunk->walk || marks_has(&code->reached, address))) {
        size_t size = chunk_plain_size(chunk, address);
        if (!size || address + size > end)
            break;
        marks_put(&code->boundaries, address, true);
        address += size;
    }
    chunk->decoded_end = address;
}

static bool sweep_to(struct code *code, struct chunk *chunk, uint64_t end)
{
    struct instruction instruction;
    while (chunk->decoded_end < end) {
        sweep_plain(code, chunk, end);
        if (chunk->decoded_end < end && !advance(code, chunk, &instruction))
            return false;
    }
    return true;
}

bool code_decode_chunk(struct code *code, struct chunk *chunk)
{
    return sweep_to(code, chunk, chunk->end);
}

void code_restart_sweep(struct code *code, struct chunk *chunk)
{
    marks_clear(&code->boundaries, chunk->address, chunk->decoded_end);
    chunk->decoded_end = chunk->address;
    chunk->is_broken = false;
}

void code_sweep_run(struct code *code, struct chunk *chunk, uint64_t start, uint64_t end)
{
    if (sweep_to(code, chunk, start) && chunk->decoded_end == start) {
        marks_add(&code->boundaries, &code->visited, start, end);
        chunk->decoded_end = end;
    }
}

static bool recall(struct code *code, const struct chunk *chunk, uint64_t address,
                   struct instruction *instruction)
{
    struct instruction *recalled = &code->recalled[address % CODE_RECALLED_COUNT];
    if (recalled->size && recalled->address == address && code->are_regions_apart) {
        *instruction = *recalled;
        return true;
    }
    if (!chunk_decode(chunk, address, instruction))
        return false;
    *recalled = *instruction;
    return true;
}

bool code_find(struct code *code, uint64_t address, struct instruction *instruction)
{
    struct chunk *chunk = code_chunk_at(code, address);
    if (!chunk)
        return false;
    if (address < chunk->decoded_end) {
        uint64_t start = address;
        while (!marks_has(&code->boundaries, start))
            if (start-- == chunk->address || address - start >= ZYDIS_MAX_INSTRUCTION_LENGTH)
                return false;
        return recall(code, chunk, start, instruction) && instruction_end(instruction) > address;
    }
    do {
        sweep_plain(code, chunk, address);
        if (!advance(code, chunk, instruction))
            return false;
    } while (chunk->decoded_end <= address);
    return instruction->address <= address;
}

bool code_find_start(struct code *code, uint64_t address, struct instruction *instruction)
{
    return code_find(code, address, instruction) && instruction->address == address;
}
