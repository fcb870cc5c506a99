// Tests sixteen bytes at once. Scans of code use it to pick the few places worth a closer look.
#pragma once

#include "arch/x86_64/instruction.h"

#include <emmintrin.h>
#include <string.h>

enum { BLOCK_SIZE = 16, BLOCK_LOOKAHEAD = 2 * BLOCK_SIZE };

typedef uint8_t block __attribute__((vector_size(BLOCK_SIZE)));

static inline block block_at(const uint8_t *bytes)
{
    block loaded;
    memcpy(&loaded, bytes, sizeof loaded);
    return loaded;
}

// All ones for each byte whose bits under `mask` are `value`.
static inline block block_match(const uint8_t *bytes, int mask, int value)
{
    return (block)((block_at(bytes) & (uint8_t)mask) == (uint8_t)value);
}

static inline block block_equal(const uint8_t *bytes, int value)
{
    return block_match(bytes, ~0, value);
}

// Where a CALL, JMP or Jcc with a 32-bit distance may start.
static inline block block_near_branches(const uint8_t *bytes)
{
    return block_match(bytes, ~1, OPCODE_CALL) |
           (block_equal(bytes, OPCODE_ESCAPE) &
            block_match(bytes + 1, ~CONDITION_MASK, OPCODE_JCC_NEAR));
}

// Calls `visit` for each of `size` bytes that `pick` matches, in order. `held` bytes are readable;
// both functions may read BLOCK_LOOKAHEAD bytes ahead, and see zeros beyond those.
static inline __attribute__((always_inline)) void
block_scan(const uint8_t *start, size_t size, size_t held, void *context,
           block (*pick)(void *context, const uint8_t *bytes, size_t offset),
           void (*visit)(void *context, const uint8_t *bytes, size_t offset))
{
    enum { STEP = 4 * BLOCK_SIZE };
    for (size_t offset = 0; offset < size; offset += STEP) {
        const uint8_t *bytes = start + offset;
        uint8_t last[STEP + BLOCK_LOOKAHEAD];
        if (held - offset < sizeof last)
            bytes = memcpy(memset(last, 0, sizeof last), bytes, held - offset);
        uint64_t hits = 0;
#pragma GCC unroll 4
        for (size_t part = 0; part < STEP; part += BLOCK_SIZE)
            hits |= (uint64_t)_mm_movemask_epi8((__m128i)pick(context, bytes + part, offset + part))
                    << part;
        if (size - offset < STEP)
            hits &= (1ULL << (size - offset)) - 1;
        for (; hits; hits &= hits - 1) {
            size_t at = (size_t)__builtin_ctzll(hits);
            visit(context, bytes + at, offset + at);
        }
    }
}
