#include "shim/runtime/callers.h"

#include "agent/backtrace.h"
#include "shim/runtime/binding.h"
#include "shim/runtime/loader.h"

enum { MOST_FRAMES = 128, LIBRARY_NUMBER = 1 };
_Static_assert(MOST_FRAMES * sizeof(uint64_t) <= MAX_PAYLOAD_BYTES, "the places go there");

// Version 1, with the encodings that every linker uses.
enum { USUAL_TABLE_HEAD = 0x3b031b01 };

static void describe(const struct link_map *map, const struct dl_phdr_info *segments, void *opaque)
{
    struct agent *agent = opaque;
    struct unwind_object object = {.bias = map->l_addr,
                                   .number = map == loader.library ? LIBRARY_NUMBER : 0};
    const Elf64_Phdr *first = segments->dlpi_phdr, *end = first + segments->dlpi_phnum;
    for (const Elf64_Phdr *segment = first; segment < end; segment++)
        if (segment->p_type == PT_GNU_EH_FRAME && segment->p_filesz >= UNWIND_TABLE_HEAD_BYTES)
            object.table = object.bias + segment->p_vaddr;
    for (const Elf64_Phdr *segment = first; segment < end; segment++) {
        uint64_t start = object.bias + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_flags & PF_X)
            object.code = (struct range){object.code.start ?: start, start + segment->p_filesz};
        if (object.table - start < segment->p_filesz)
            object.entries = (struct range){start, start + segment->p_filesz};
    }
    const uint32_t *head = (const uint32_t *)object.table;
    if (!head || head[0] != USUAL_TABLE_HEAD || agent->object_count == AGENT_MAX_OBJECTS)
        return;
    object.row_count = head[2];
    agent->objects[agent->object_count++] = object;
}

// The library's constructors run before the shim's, so this waits for the first question.
static bool has_objects(void)
{
    enum { UNKNOWN, LISTING, LISTED };
    static int state;
    static struct unwind_cache cache; // a shim has no use for the memos that would follow it
    if (load_relaxed(&state) == UNKNOWN) {
        HOLD_SIGNALS;
        if (swap_atomic(&state, UNKNOWN, LISTING)) {
            loader_each_fixed(describe, &process.agent);
            // Only objects that stay loaded are listed, so their keys need no bias.
            process.agent.backtrace_memory = (uint64_t)&cache;
            store_release(&state, LISTED);
        }
    }
    return load_acquire(&state) == LISTED; // pairs with the release above
}

bool callers_include(struct scratch *scratch, const struct range *code)
{
    if (!code || !loader.library)
        return false;
    if (!has_objects())
        return true;
    // At an entry and at a return alike, the stack is as it is at any entry point.
    uint32_t count = MOST_FRAMES;
    backtrace_walk(&scratch->evaluation, binding_entry_point(graft_shim_functions),
                   scratch->payload, &count, NULL);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t place;
        __builtin_memcpy(&place, scratch->payload + i * sizeof place, sizeof place);
        if (place >> CODE_OBJECT_SHIFT != LIBRARY_NUMBER)
            continue;
        uint64_t address = (place & CODE_ADDRESS_MASK) - (place >> CODE_RETURN_BIT & 1);
        for (const struct range *range = code; range->end; range++)
            if (address >= range->start && address < range->end)
                return true;
    }
    return false;
}
