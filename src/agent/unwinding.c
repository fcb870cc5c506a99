#include "agent/unwinding.h"

#include "abi/unwind_row.h"
#include "agent/thread.h"

enum { DWARF_OMITTED = 0xff, DWARF_VALUE_EXPRESSION = 0x16, DWARF_CONSTANT_8 = 0x0e };

// An .eh_frame_hdr with no search table, and the .eh_frame of one function.
struct __attribute__((packed)) eh_frame_table {
    uint8_t version, encodings[3];
    uint64_t entries;
    uint8_t common[16];
    uint32_t length, distance_to_common;
    uint64_t code, code_size;
    uint8_t data_size;
    uint8_t instructions[UNWIND_ROW_MAX_RULE_BYTES + 13];
    uint32_t terminator;
};
_Static_assert(sizeof(struct eh_frame_table) <= UNWIND_ROW_TABLE_BYTES, "it has that much room");

// The length, the id, the version, the letters, both alignments and the return column. An "S" says
// that the caller's address is exact.
static const uint8_t common_entries[2][16] = {
    {12, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 0, 1, 1, CPU_PC_REGISTER},
    {12, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'S', 0, 1, 1, CPU_PC_REGISTER},
};

struct found_object {
    uint64_t flags, start, end, link_map, table;
};

static const struct unwind_row *find_unwind_row(const struct code_area *area, uint64_t offset)
{
    uint64_t low = 0;
    for (uint64_t high = area->unwind_row_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (area->unwind_rows[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &area->unwind_rows[low - 1] : NULL;
}

// The object may be gone, or execute-only. Where the kernel can't be asked, a pc is trusted.
static bool is_readable(struct agent *agent, uint64_t pc)
{
    uint8_t jump[5];
    return !runtime_may(agent, CALL_READ_MEMORY) ||
           (!ranges_overlap(agent->direct.keyed, (struct range){pc, pc + sizeof jump}) &&
            runtime_read(agent, thread_identify(agent).vtid, jump, pc, sizeof jump));
}

static bool is_island(struct agent *agent, const struct code_area *area, uint64_t pc)
{
    const uint64_t *islands = (const uint64_t *)area->islands;
    uint64_t low = 0, high = area->island_count;
    while (low + 1 < high)
        *(islands[(low + high) / 2] <= pc ? &low : &high) = (low + high) / 2;
    // Another library may have taken the object's place.
    return high && islands[low] == pc && is_readable(agent, pc) &&
           cpu_jump_target(pc) - area->code < area->code_size;
}

// A range of code always gets the same place and the same bytes, so threads don't get in each
// other's way.
static uint64_t write_table(struct agent *agent, const struct code_area *area,
                            const struct unwind_row *unwind_row, struct range code)
{
    const struct unwind_row_rules *rules =
        (const struct unwind_row_rules *)(area->code + unwind_row->rules);
    uint64_t place = agent->settings.unwind_row_tables +
                     (code.start * RECORD_HASH >> 16) % UNWIND_ROW_TABLES * UNWIND_ROW_TABLE_BYTES;
    struct eh_frame_table table = {
        .version = 1,
        .encodings = {0, DWARF_OMITTED, DWARF_OMITTED},
        .entries = place + offsetof(struct eh_frame_table, common),
        .length = offsetof(struct eh_frame_table, terminator) -
                  offsetof(struct eh_frame_table, distance_to_common),
        .distance_to_common = offsetof(struct eh_frame_table, distance_to_common) -
                              offsetof(struct eh_frame_table, common),
        .code = code.start,
        .code_size = code.end - code.start,
    };
    runtime_copy(table.common, common_entries[rules->is_exact], sizeof table.common);
    runtime_copy(table.instructions, rules->instructions, rules->size);
    struct __attribute__((packed)) {
        uint8_t rule[4];
        uint64_t address;
    } original = {{DWARF_VALUE_EXPRESSION, CPU_PC_REGISTER, 1 + sizeof(uint64_t), DWARF_CONSTANT_8},
                  unwind_row->address + area->bias};
    if (unwind_row->address)
        runtime_copy(table.instructions + rules->size, &original, sizeof original);
    runtime_copy((void *)place, &table, sizeof table);
    return place;
}

bool unwinding_find_object(struct agent *agent, uint64_t pc, uint64_t result)
{
    struct found_object found = {.start = agent->settings.own_code.start,
                                 .end = agent->settings.own_code.end,
                                 .link_map = (uint64_t)agent->nameless_link_map,
                                 .table = agent->settings.own_unwind_table};
    if (pc < found.start || pc >= found.end) {
        const struct code_area *area = (const struct code_area *)load_acquire(&agent->code_areas);
        while (area && pc - area->code >= area->code_size && !is_island(agent, area, pc))
            area = (const struct code_area *)area->previous;
        if (!area)
            return false;
        bool is_inside = pc - area->code < area->code_size;
        const struct unwind_row *unwind_row =
            find_unwind_row(area, (is_inside ? pc : cpu_jump_target(pc)) - area->code);
        if (!unwind_row)
            return false;
        bool is_last = unwind_row + 1 == area->unwind_rows + area->unwind_row_count;
        found.start = is_inside ? area->code + unwind_row->offset : pc;
        found.end =
            is_inside ? area->code + (is_last ? area->code_size : unwind_row[1].offset) : pc + 1;
        found.table = write_table(agent, area, unwind_row, (struct range){found.start, found.end});
    }
    agent->nameless_link_map[1] = (uint64_t)&agent->nameless_link_map[0]; // l_name is ""
    *(struct found_object *)result = found;
    return true;
}
