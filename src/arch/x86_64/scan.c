#include "arch/x86_64/scan.h"

#include "image/unwind.h"

#include <emmintrin.h>
#include <string.h>

// A LEA of data that may be a table of distances, as position-independent switches use.
struct table {
    uint64_t address, user;
};

struct scan {
    struct code *code;
    struct references *found;
    vec(struct table) tables;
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
        vec_push(&scan->tables, (struct table){table, user});
}

static inline void note_candidate(struct scan *scan, const uint8_t *bytes, uint64_t address)
{
    const struct code *code = scan->code;
    struct references *found = scan->found;
    size_t opcode_size = bytes[0] >= OPCODE_CALL ? 1 : 2;
    uint64_t field = address + opcode_size;
    uint64_t target = field + sizeof(int32_t) + read_distance(bytes + opcode_size);
    if (bytes[0] == OPCODE_LEA)
        note_table(scan, target, address);
    if (!is_in_code(code, target))
        return;
    if (bytes[0] == OPCODE_CALL && marks_has(&found->starts, target)) {
        marks_put(&found->called, target, true);
        return;
    }
    uint32_t *bucket = &found->buckets[(target - code->low) / SCAN_BUCKET_SIZE];
    vec_push(&found->far, (struct far_reference){.field = (uint32_t)(field - code->low),
                                                 .previous = *bucket,
                                                 .target = (uint32_t)(target - code->low)});
    *bucket = (uint32_t)found->far.count;
}

static inline __m128i match(__m128i bytes, int mask, int value)
{
    return _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8((char)mask)),
                          _mm_set1_epi8((char)value));
}

// A bit for each of 16 bytes that may start a CALL, JMP, Jcc, XBEGIN or RIP-relative LEA.
static inline uint64_t find_opcodes(const uint8_t *bytes)
{
    enum { OPCODE_XBEGIN = 0xc7, MODRM_XBEGIN = 0xf8 };
    __m128i first = _mm_loadu_si128((const void *)bytes);
    __m128i second = _mm_loadu_si128((const void *)(bytes + 1));
    __m128i found = match(first, ~1, OPCODE_CALL);
    found |= match(first, ~0, OPCODE_ESCAPE) & match(second, ~CONDITION_MASK, OPCODE_JCC_NEAR);
    found |= match(first, ~0, OPCODE_LEA) & match(second, ~MODRM_REG_MASK, MODRM_RIP);
    found |= match(first, ~0, OPCODE_XBEGIN) & match(second, ~0, MODRM_XBEGIN);
    return (uint16_t)_mm_movemask_epi8(found);
}

static void scan_code(struct scan *scan, const struct region *region)
{
    enum { STEP = 64, LOOKAHEAD = 6 };
    for (size_t offset = 0; offset < region->size; offset += STEP) {
        const uint8_t *bytes = region->bytes + offset;
        size_t left = region->size - offset;
        uint8_t last[STEP + LOOKAHEAD];
        if (left < sizeof last)
            bytes = memcpy(memset(last, 0, sizeof last), bytes, left);
        uint64_t hits = find_opcodes(bytes) | find_opcodes(bytes + 16) << 16 |
                        find_opcodes(bytes + 32) << 32 | find_opcodes(bytes + 48) << 48;
        for (; hits; hits &= hits - 1) {
            size_t at = (size_t)__builtin_ctzll(hits);
            note_candidate(scan, bytes + at, region->address + offset + at);
        }
    }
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

// Nothing states a table's length: it ends at the next one, or where it stops leading to code.
static void pin_tables(struct scan *scan)
{
    ADDRESS_SORT(&scan->tables);
    vec_each (table, &scan->tables) {
        size_t size = 0;
        const uint8_t *bytes = image_bytes_from(scan->code->image, table->address, &size);
        if (table != vec_last(&scan->tables) && table[1].address - table->address < size)
            size = table[1].address - table->address;
        bool is_among_code = is_in_code(scan->code, table->address);
        const struct chunk *user = is_among_code ? code_chunk_at(scan->code, table->user) : NULL;
        for (size_t at = 0; at + sizeof(int32_t) <= size; at += sizeof(int32_t)) {
            uint64_t target = table->address + read_distance(bytes + at);
            // Among code, any small number would seem to lead to code.
            if (!is_in_code(scan->code, target) ||
                (user && (target < user->address || target >= user->end)))
                break;
            marks_put(&scan->found->pinned, target, true);
            if (target != table->address)
                note_table_loop(scan, target, table->user);
        }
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
    uint64_t before = 0, pointer = 0;
    for (size_t at = -region->address % sizeof pointer; at + sizeof pointer <= region->size;
         at += sizeof pointer, before = pointer) {
        memcpy(&pointer, region->bytes + at, sizeof pointer);
        if (!is_in_code(scan->code, pointer))
            continue;
        marks_put(&scan->found->pinned, pointer, true);
        if (region->type == SHT_PROGBITS && is_in_code(scan->code, before)) {
            note_table_loop(scan, pointer, before);
            note_table_loop(scan, before, pointer);
        }
    }
}

static void pin_symbols(const struct code *code, struct references *found)
{
    size_t count = 0;
    for (const struct symbol *symbol = image_own_symbols(code->image, &count); count--; symbol++)
        if (symbol->is_dynamic && symbol->type != STT_TLS)
            marks_put(&found->pinned, symbol->address, true);
    marks_put(&found->pinned, image_facts(code->image)->header->e_entry, true);
}

struct references *scan_references(struct code *code)
{
    if (code->references)
        return code->references;
    struct references *found = code->references = xcalloc(1, sizeof *found);
    found->buckets = xcalloc(code->size / SCAN_BUCKET_SIZE + 1, sizeof *found->buckets);
    found->starts = marks_new(code);
    found->called = marks_new(code);
    found->pinned = marks_new(code);
    found->table_loops = marks_new(code);
    enum { TYPICAL_BYTES_PER_JUMP = 24 };
    vec_reserve(&found->far, code->size / TYPICAL_BYTES_PER_JUMP);
    for (size_t i = 0; i < code->function_count; i++)
        marks_put(&found->starts, code->functions[i].address, true);
    pin_symbols(code, found);

    struct scan scan = {.code = code, .found = found};
    size_t count = 0;
    for (const struct region *region = image_regions(code->image, &count); count--; region++) {
        if (region->is_code)
            scan_code(&scan, region);
        if (may_hold_pointers(code, region))
            pin_pointers(&scan, region);
    }
    pin_tables(&scan);
    vec_fini(&scan.tables);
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

void scan_labels(struct code *code, struct chunk *chunk)
{
    if (chunk->are_labels_pinned)
        return;
    chunk->are_labels_pinned = true;
    struct marks *pinned = &scan_references(code)->pinned;
    pin_landing_pads(code, chunk, pinned);

    // The address of a label, as the immediate of any instruction.
    size_t size = is_position_dependent(code) ? chunk->end - chunk->address : 0;
    for (size_t at = 0; at + sizeof(int32_t) <= size; at++)
        if (read_distance(chunk->bytes + at) - chunk->address < size)
            marks_put(pinned, read_distance(chunk->bytes + at), true);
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

// `goto *(&&label + offsets[i])`, as in glibc's printf: any table may count from any label.
void scan_offset_tables(struct code *code, struct chunk *chunk)
{
    enum { MAX_LABELS = 16 };
    if (chunk->are_offset_tables_pinned)
        return;
    chunk->are_offset_tables_pinned = true;
    scan_references(code);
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
