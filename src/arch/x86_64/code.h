// What is known about the machine code of one image. It is kept with the image and grows on demand:
// decoding a whole library takes longer than graft may take to start.
//
// x86 can only be decoded forwards from a known instruction. So the code is cut into chunks, one
// from each function's start to the next, and each chunk remembers how far it has been decoded.
// Data may lead that sweep astray, so it gives way to the instructions that flow.c has reached.
#pragma once

#include "arch/x86_64/common_forms.h"
#include "arch/x86_64/instruction.h"
#include "arch/x86_64/marks.h"
#include "base/arena.h"
#include "base/map.h"
#include "image/address.h"
#include "image/image.h"

struct chunk {
    uint64_t address, end;
    uint64_t function_end; // padding, data or code without a name follows
    const uint8_t *bytes;
    const struct function *function; // NULL before the first one of a region
    const struct classification *entry_classification, *classification; // of entry_kind.c
    uint64_t decoded_end;
    bool is_broken;         // what is at `decoded_end` is no instruction
    bool has_computed_jump; // before `decoded_end`
    bool are_labels_pinned, are_offset_tables_pinned;
    bool has_plain_names; // entry_kind.c knows none of them
    bool is_followed;     // by flow.c, from its start
    uint32_t walk;        // the number of the last one that met it
};

enum { CODE_RECALLED_COUNT = 64 };

struct code {
    struct image *image;
    uint64_t low, size; // the span of all code; empty if that is more than a jump can cross
    const struct function *functions;
    size_t function_count;
    size_t *ranks;        // for each page of the code, how many functions start before it
    struct chunk *chunks; // of the functions, then of the regions
    struct chunk *recent;
    bool are_regions_apart; // only in a damaged file do they overlap
    struct marks boundaries;
    // What code_find() has decoded lately, by address. The search for a window asks many times.
    struct instruction recalled[CODE_RECALLED_COUNT];
    // Of flow.c: the instructions that it has reached, ever and in the present walk, and the places
    // that they read or write.
    struct marks reached, visited, data;
    uint32_t walk_count;

    struct reference_index *references;
    struct arena arena;
    struct map slots; // of slots.c, by address
    bool are_slots_read;
    struct map syscalls;   // of syscalls.c: the numbers that were asked for -> struct addresses
    bool *ordinary;        // of evidence.c, for each function
    size_t stubless_count; // see entry_kind_is_read_by_runtime()
};

struct code *code_of(struct image *image);

// NULL outside the code. The second is quicker for the chunk that was asked for last.
struct chunk *code_seek_chunk(struct code *code, uint64_t address);
static inline struct chunk *code_chunk_at(struct code *code, uint64_t address)
{
    struct chunk *recent = code->recent;
    return address >= recent->address && address < recent->end ? recent
                                                               : code_seek_chunk(code, address);
}

// Decodes the rest of a chunk, and says whether it got to the end.
bool code_decode_chunk(struct code *code, struct chunk *chunk);
void code_restart_sweep(struct code *code, struct chunk *chunk);
// Saves decoding again a run of `visited` instructions, none of which starts inside another.
void code_sweep_run(struct code *code, struct chunk *chunk, uint64_t start, uint64_t end);

// These two take it on trust that an instruction starts at `address`.
static inline bool chunk_decode(const struct chunk *chunk, uint64_t address,
                                struct instruction *instruction)
{
    return instruction_decode(chunk->bytes + (address - chunk->address), chunk->end - address,
                              address, instruction);
}

static inline bool code_decode(struct code *code, uint64_t address, struct instruction *instruction)
{
    const struct chunk *chunk = code_chunk_at(code, address);
    return chunk && chunk_decode(chunk, address, instruction);
}

// See common_forms_plain_size().
static inline size_t chunk_plain_size(const struct chunk *chunk, uint64_t address)
{
    return common_forms_plain_size(chunk->bytes + (address - chunk->address), chunk->end - address);
}

// Finds the instruction that holds the byte at `address`.
bool code_find(struct code *code, uint64_t address, struct instruction *instruction);
// Whether an instruction starts at `address`.
bool code_find_start(struct code *code, uint64_t address, struct instruction *instruction);

struct marks code_new_marks(const struct code *code);
