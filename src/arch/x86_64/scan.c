#include "arch/x86_64/scan.h"

#include "arch/x86_64/block.h"
#include "image/unwind.h"

#include <string.h>

// A LEA of data that may be a table of distances, as position-independent switches use.
struct jump_table {
    uint64_t address, user;
};

struct scan {
    struct code *code;
    struct reference_index *found;
    const struct region *region;
    struct marks region_ends; // their last bytes
    vec(struct jump_table) tables;
};

static bool is_in_code(const struct code *code, uint64_t address)
{
    return address - code->low < code->size;
}

static bool is_position_dependent(const struct code *code)
{
    return image_facts(code->image)->header->e_type == ET_EXEC;
}

static void note_table(struct scan *scan, uint64_t table, uint64_t user)
{
    const uint8_t *first =
        table % sizeof(int32_t) ? NULL : image_bytes(scan->code->image, table, sizeof(int32_t));
    if (first && is_in_code(scan->code, table + read_distance(first)))
        vec_push(&scan->tables, (struct jump_table){table, user});
}

static inline void note_candidate(void *context, const uint8_t *bytes, size_t offset)
{
    struct scan *scan = context;
    uint64_t address = scan->region->address + offset;
    const struct code *code = scan->code;
    struct reference_index *found = scan->found;
    size_t opcode_size = bytes[0] >= OPCODE_CALL ? 1 : 2;
    uint64_t field = address + opcode_size;
    uint64_t target = field + sizeof(int32_t) + read_distance(bytes + opcode_size);
    if (bytes[0] == OPCODE_LEA)
        note_table(scan, target, address);
    if (!is_in_code(code, target))
        return;
    if (bytes[0] == OPCODE_CALL && marks_has(&found->starts, target)) {
        marks_put(&found->called, target, true);
        if (!marks_has(&found->starts, target + 1) && !marks_has(&scan->region_ends, target))
            return;
    }
    uint32_t *bucket = &found->buckets[(target - code->low) / SCAN_BUCKET_SIZE];
    vec_push(&found->far, (struct far_reference){.field = (uint32_t)(field - code->low),
                                                 .previous = *bucket,
                                                 .target = (target - code->low) & INT32_MAX,
                                                 .is_lea = bytes[0] == OPCODE_LEA});
    *bucket = (uint32_t)found->far.count;
}

static inline block pick_candidates(void *context, const uint8_t *bytes, size_t offset)
{
    (void)context, (void)offset;
    enum { OPCODE_XBEGIN = 0xc7, MODRM_XBEGIN = 0xf8 };
    return block_near_branches(bytes) |
           (block_equal(bytes, OPCODE_LEA) & block_match(bytes + 1, ~MODRM_REG_MASK, MODRM_RIP)) |
           (block_equal(bytes, OPCODE_XBEGIN) & block_equal(bytes + 1, MODRM_XBEGIN));
}

// A table that leads to a function's start, and is used by or leads into the same function.
static void note_table_loop(struct scan *scan, uint64_t target, uint64_t inside)
{
    if (!marks_has(&scan->found->starts, target) || inside <= target ||
        marks_has(&scan->found->starts, inside))
        return;
    const struct chunk *chunk = code_chunk_at(scan->code, target);
    if (chunk && inside < chunk->function_end)
        marks_put(&scan->found->table_loops, target, true);
}

// Nothing states a table's length: it ends at `next`, or where it stops leading to code. As `next`
// may be only an array's address less an offset, a few more entries count if they lead to the user.
static void pin_table(struct scan *scan, const struct jump_table *table,
                      const struct jump_table *next)
{
    enum { MAX_OVERRUN = 16 };
    size_t size = 0;
    const uint8_t *bytes = image_bytes_from(scan->code->image, table->address, &size);
    const struct chunk *user = code_chunk_at(scan->code, table->user);
    size_t sure_size = next ? next->address - table->address : size;
    size_t overrun = next && code_chunk_at(scan->code, next->user) != user ? MAX_OVERRUN : 0;
    size = size < sure_size + overrun ? size : sure_size + overrun;
    // Among code, any small number would seem to lead to code.
    sure_size = is_in_code(scan->code, table->address) ? 0 : sure_size;

    for (size_t at = 0; at + sizeof(int32_t) <= size; at += sizeof(int32_t)) {
        uint64_t target = table->address + read_distance(bytes + at);
        bool is_in_user = target >= user->address && target < user->end;
        if (!is_in_user && (at >= sure_size || !is_in_code(scan->code, target)))
            return;
        bool is_start = marks_has(&scan->found->starts, target);
        marks_put(is_start ? &scan->found->cases : &scan->found->pinned, target, true);
        if (at < sure_size)
            note_table_loop(scan, target, table->user);
    }
}

static void pin_tables(struct scan *scan)
{
    ADDRESS_SORT(&scan->tables);
    vec_each (table, &scan->tables) {
        const struct jump_table *next = table == vec_last(&scan->tables) ? NULL : table + 1;
        if (!next || next->address != table->address)
            pin_table(scan, table, next);
    }
}

// In position-independent code, each pointer is the addend of a relocation. A packed relocation
// leaves its addend in the data.
static bool may_hold_pointers(const struct code *code, const struct region *region)
{
    if (!*region->name)
        return true;
    if (region->is_code || strncmp(region->name, ".eh_frame", strlen(".eh_frame")) == 0 ||
        strcmp(region->name, ".gopclntab") == 0)
        return false;
    return is_position_dependent(code) || region->type == SHT_RELA ||
           (region->is_writable && image_dynamic_value(code->image, DT_RELR));
}

static void pin_pointers(struct scan *scan, const struct region *region)
{
    const uint8_t *bytes = image_load_region(scan->code->image, region);
    uint64_t before = 0, pointer = 0, low = scan->code->low, size = scan->code->size;
    for (size_t at = -region->address % sizeof pointer, end = region->size;
         at + sizeof pointer <= end; at += sizeof pointer, before = pointer) {
        memcpy(&pointer, bytes + at, sizeof pointer);
        if (pointer - low >= size)
            continue;
        marks_put(&scan->found->pinned, pointer, true);
        if (region->type == SHT_PROGBITS && is_in_code(scan->code, before)) {
            note_table_loop(scan, pointer, before);
            note_table_loop(scan, before, pointer);
        }
    }
}

// Go's tables of methods hold 32-bit offsets from the start of the code.
static void pin_symbols(const struct code *code, struct reference_index *found)
{
    size_t count = 0;
    for (const struct symbol *symbol = image_own_symbols(code->image, &count); count--; symbol++)
        if (symbol->is_dynamic && symbol->type != STT_TLS)
            marks_put(&found->pinned, symbol->address, true);
    marks_put(&found->pinned, image_facts(code->image)->header->e_entry, true);
}

struct reference_index *scan_references(struct code *code)
{
    if (code->references)
        return code->references;
    struct reference_index *found = code->references = xcalloc(1, sizeof *found);
    found->buckets = xcalloc(code->size / SCAN_BUCKET_SIZE + 1, sizeof *found->buckets);
    found->starts = code_new_marks(code);
    found->called = code_new_marks(code);
    found->pinned = code_new_marks(code);
    found->cases = code_new_marks(code);
    found->table_loops = code_new_marks(code);
    enum { TYPICAL_BYTES_PER_JUMP = 24 };
    vec_reserve(&found->far, code->size / TYPICAL_BYTES_PER_JUMP);
    for (size_t i = 0; i < code->function_count; i++)
        marks_put(&found->starts, code->functions[i].address, true);
    pin_symbols(code, found);

    struct scan scan = {.code = code, .found = found, .region_ends = code_new_marks(code)};
    size_t count = 0;
    for (const struct region *region = image_regions(code->image, &count); count--; region++)
        marks_put(&scan.region_ends, region->address + region->size - 1, true);
    for (const struct region *region = image_regions(code->image, &count); count--; region++) {
        scan.region = region;
        if (region->is_code)
            block_scan(image_load_region(code->image, region), region->size, region->size, &scan,
                       pick_candidates, note_candidate);
        if (may_hold_pointers(code, region))
            pin_pointers(&scan, region);
    }
    pin_tables(&scan);
    vec_fini(&scan.tables);
    marks_fini(&scan.region_ends);
    return found;
}

static void pin_landing_pads(struct code *code, const struct chunk *chunk, struct marks *pinned)
{
    const struct unwind_entry *entry = unwind_entry_at(code->image, chunk->address);
    scoped_vec struct addresses pads = {0};
    if (entry && !unwind_find_landing_pads(code->image, entry, &pads))
        for (uint64_t address = chunk->address + 1; address < chunk->function_end; address++)
            marks_put(pinned, address, true);
    vec_each (pad, &pads)
        marks_put(pinned, *pad, true);
}

// In position-dependent code, the address of a label can be the immediate of any instruction.
struct labels {
    const struct chunk *chunk;
    struct marks *pinned;
};

// Where four bytes may be an address from `start` to `end`, going by the upper two.
static inline block block_addresses(const uint8_t *bytes, uint64_t start, uint64_t end)
{
    uint64_t low = start >> 16, span = (end >> 16) - low;
    uint64_t top_low = start >> 24, top_span = (end >> 24) - top_low;
    return (block)(block_at(bytes + 2) - (uint8_t)low <=
                   (uint8_t)(span < UINT8_MAX ? span : UINT8_MAX)) &
           (block)(block_at(bytes + 3) - (uint8_t)top_low <=
                   (uint8_t)(top_span < UINT8_MAX ? top_span : UINT8_MAX));
}

static inline block pick_labels(void *context, const uint8_t *bytes, size_t offset)
{
    (void)offset;
    const struct chunk *chunk = ((struct labels *)context)->chunk;
    return block_addresses(bytes, chunk->address, chunk->end);
}

static inline void pin_label(void *context, const uint8_t *bytes, size_t offset)
{
    (void)offset;
    const struct labels *labels = context;
    uint64_t address = read_distance(bytes);
    if (address > labels->chunk->address && address < labels->chunk->end)
        marks_put(labels->pinned, address, true);
}

static inline block pick_immediates(void *context, const uint8_t *bytes, size_t offset)
{
    (void)offset;
    const struct marks *marks = context;
    return block_addresses(bytes, marks->low, marks->low + marks->size);
}

// Code above 4 GiB is matched by the low half of its address.
static inline void note_immediate(void *context, const uint8_t *bytes, size_t offset)
{
    (void)offset;
    struct marks *marks = context;
    marks_put(marks, marks->low + (uint32_t)(read_distance(bytes) - marks->low), true);
}

bool scan_is_immediate(struct code *code, uint64_t address)
{
    struct marks *immediates = &scan_references(code)->immediates;
    if (immediates->bits)
        return marks_has(immediates, address);
    struct marks found = code_new_marks(code);
    size_t count = 0;
    for (const struct region *region = image_regions(code->image, &count); count--; region++)
        if (region->is_code)
            block_scan(region->bytes, region->size, region->size, &found, pick_immediates,
                       note_immediate);
    *immediates = found;
    return marks_has(immediates, address);
}

bool scan_is_made_up_caller(const struct code *code, uint64_t address)
{
    const uint8_t *bytes = image_bytes(code->image, address, 2);
    return bytes && bytes[0] == OPCODE_NOP && bytes[1] == OPCODE_CALL;
}

void scan_labels(struct code *code, struct chunk *chunk)
{
    if (chunk->are_labels_pinned)
        return;
    chunk->are_labels_pinned = true;
    struct marks *pinned = &scan_references(code)->pinned;
    pin_landing_pads(code, chunk, pinned);
    if (scan_is_made_up_caller(code, chunk->address))
        marks_put(pinned, chunk->address + 1, true);

    if (is_position_dependent(code))
        block_scan(chunk->bytes, chunk->end - chunk->address, chunk->end - chunk->address,
                   &(struct labels){chunk, pinned}, pick_labels, pin_label);
}

static void pin_offsets(struct code *code, const struct chunk *chunk, uint64_t table,
                        uint64_t label)
{
    enum { MAX_OFFSETS = 1024 };
    size_t size = 0;
    const uint8_t *bytes = image_bytes_from(code->image, table, &size);
    for (size_t i = 0; i < size / sizeof(int32_t) && i < MAX_OFFSETS; i++) {
        uint64_t target = label + read_distance(bytes + i * sizeof(int32_t));
        if (!is_in_code(code, target))
            return;
        if (target >= chunk->address && target < chunk->end)
            marks_put(&code->references->pinned, target, true);
    }
}

static bool may_take_label(const struct code *code, const struct chunk *chunk)
{
    const struct reference_index *references = code->references;
    if (is_position_dependent(code))
        return marks_has_any(&references->pinned, chunk->address + 1, chunk->end);
    uint64_t start = chunk->address - code->low, end = chunk->end - code->low;
    for (uint64_t bucket = start / SCAN_BUCKET_SIZE; bucket * SCAN_BUCKET_SIZE < end; bucket++)
        scan_each (far, references, bucket)
            if (far->is_lea && far->target > start && far->target < end)
                return true;
    return false;
}

// `goto *(&&label + offsets[i])`, as in glibc's printf: any table may count from any label.
void scan_offset_tables(struct code *code, struct chunk *chunk)
{
    enum { MAX_LABELS = 16 };
    if (chunk->are_offset_tables_pinned)
        return;
    chunk->are_offset_tables_pinned = true;
    scan_labels(code, chunk);
    if (!may_take_label(code, chunk))
        return;
    code_decode_chunk(code, chunk);
    if (!chunk->has_computed_jump)
        return;

    scoped_vec struct addresses labels = {0};
    scoped_vec struct addresses tables = {0};
    struct instruction at;
    for (uint64_t address = chunk->address;
         address < chunk->function_end && code_decode(code, address, &at); address += at.size) {
        uint64_t value = at.target;
        if (!at.field_size && is_position_dependent(code) && at.size > sizeof(int32_t))
            value = read_distance(at.bytes + at.size - sizeof(int32_t));
        else if (at.mnemonic != ZYDIS_MNEMONIC_LEA)
            continue;
        if (value > chunk->address && value < chunk->end)
            vec_push(&labels, value);
        else if (value && !is_in_code(code, value))
            vec_push(&tables, value);
    }
    addresses_sort(&labels);
    addresses_sort(&tables);
    for (size_t i = 0; i < labels.count && i < MAX_LABELS; i++)
        vec_each (table, &tables)
            pin_offsets(code, chunk, *table, labels.items[i]);
}
