#include "arch/x86_64/go_red_zone.h"

#include <string.h>

// Go's assembler writes these as one unit, so their bytes never vary:
//
//     mov  [rsp - 16], rbp
//     lea  rbp, [rsp - 16]
//     call duffzero + offset
//     mov  rbp, [rbp]
static const uint8_t lea_and_call[] = {
    REX | REX_W, OPCODE_LEA,   MODRM_DISP8 | MODRM_REG_RBP | MODRM_SIB,
    SIB_RSP,     (uint8_t)-16, OPCODE_CALL};

static void mark(struct marks *marks, uint64_t start, uint64_t end)
{
    for (uint64_t address = start; address < end; address++)
        marks_put(marks, address, true);
}

static void search_region(struct code *code, const struct region *region, struct marks *live)
{
    const uint8_t *end = region->bytes + region->size;
    for (const uint8_t *at = region->bytes;
         (at = memmem(at, (size_t)(end - at), lea_and_call, sizeof lea_and_call)); at++) {
        uint64_t address = region->address + (uint64_t)(at - region->bytes);
        struct instruction call;
        if (!code_decode(code, address + sizeof lea_and_call - 1, &call))
            continue;
        mark(live, address, instruction_end(&call) + 1);
        const struct chunk *callee = code_chunk_at(code, call.target);
        if (callee && !marks_has(live, callee->end - 1))
            mark(live, callee->address, callee->end);
    }
}

void go_red_zone_find(struct code *code, struct marks *live)
{
    size_t count = 0;
    for (const struct region *region = image_regions(code->image, &count); count--; region++)
        if (region->is_code)
            search_region(code, region, live);
}
