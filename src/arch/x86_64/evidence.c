#include "arch/evidence.h"

#include "arch/x86_64/dwarf_registers.h"
#include "arch/x86_64/entry_kind.h"
#include "arch/x86_64/slots.h"
#include "image/lines.h"
#include "image/unwind.h"

#include <dwarf.h>
#include <string.h>

// A language that walks its own stacks has a convention of its own, but not each of its functions
// shows that. So a function counts only if no more than one in this many, of as many on either side
// of it, does, or if it shows that it keeps the platform's.
enum { NEIGHBOURS = 32 };

static bool is_in_section(const struct code *code, uint64_t address, const char *prefix)
{
    const char *name = image_region_at(code->image, address)->name;
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

// Only glibc shows the vDSO, and so the thunk's rules, to the unwinder of a static program.
static bool has_blind_unwinder(const struct image *image)
{
    const struct image_facts *facts = image_facts(image);
    bool is_program =
        facts->header->e_type == ET_EXEC || (image_dynamic_value(image, DT_FLAGS_1) & DF_1_PIE);
    return is_program && !facts->interpreter && !image_find_region(image, ".note.ABI-tag") &&
           image_find_region(image, ".gcc_except_table");
}

static bool is_exported(const struct function *function)
{
    for (size_t i = 0; i < function->symbol_count; i++)
        if (function->symbols[i]->is_dynamic)
            return true;
    return false;
}

static int find_subprogram(Dwarf_Die *die, void *address)
{
    return dwarf_haspc(die, *(uint64_t *)address) > 0 ? DWARF_CB_ABORT : DWARF_CB_OK;
}

// Whether the file's own DWARF says that a C or C++ compiler made the function.
static bool has_c_source(struct image *image, uint64_t address)
{
    Dwarf_Die unit;
    Dwarf_Attribute attribute;
    if (!image_has_own_dwarf(image) || !lines_find_unit(image, address, &unit))
        return false;
    const char *producer = dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute));
    return producer && (strstr(producer, "GNU C") == producer || strstr(producer, "clang ")) &&
           dwarf_getfuncs(&unit, find_subprogram, &address, 0) > 0;
}

// A runtime keeps the code that it compiled ahead of time in a section of its own, or gives it no
// unwind rules. musl has none either.
static bool is_compilers(struct code *code, const struct function *function)
{
    struct image *image = code->image;
    if (!code_chunk_at(code, function->address))
        return false;
    if (unwind_entry_at(image, function->address))
        return is_in_section(code, function->address, ".text") || is_exported(function);
    const struct symbol *start = image_find_symbol(image, "__libc_start_main");
    return (start && start->is_dynamic && image_facts(image)->header->e_type == ET_DYN &&
            !image_facts(image)->interpreter) ||
           has_c_source(image, function->address);
}

// A language with a convention of its own has no callee that does.
static bool saves_rbx(struct code *code, const struct function *function)
{
    enum { MAX_INSTRUCTIONS = 24 };
    const struct unwind_entry *entry = unwind_entry_at(code->image, function->address);
    if (!entry || !memchr(entry->own_rules.bytes, DW_CFA_offset | DWARF_RBX, entry->own_rules.size))
        return false;
    struct instruction at;
    uint64_t address = function->address;
    for (int i = 0; i < MAX_INSTRUCTIONS && function_holds(function, address) &&
                    code_decode(code, address, &at);
         i++, address += at.size)
        if (at.size == 1 && at.bytes[0] == 0x53) // push rbx
            return true;
    return false;
}

// Returns false if it was cancelled.
static bool judge_functions(struct code *code, bool *is_ordinary, const atomic_bool *is_cancelled)
{
    size_t count = code->function_count;
    scoped_free size_t *foreign_before = xcalloc(count + 1, sizeof *foreign_before);
    for (size_t i = 0; i < count; i++) {
        if (is_cancelled && *is_cancelled)
            return false;
        const struct function *function = &code->functions[i];
        enum conduct conduct = code_chunk_at(code, function->address)
                                   ? entry_kind_conduct(code, function)
                                   : CONDUCT_SPECIAL;
        is_ordinary[i] = conduct == CONDUCT_ORDINARY && is_compilers(code, function);
        foreign_before[i + 1] = foreign_before[i] + (conduct == CONDUCT_OWN_CONVENTION);
    }
    for (size_t i = 0; i < count; i++) {
        size_t first = i > NEIGHBOURS ? i - NEIGHBOURS : 0;
        size_t end = i + NEIGHBOURS < count ? i + NEIGHBOURS + 1 : count;
        if (is_ordinary[i] &&
            (foreign_before[end] - foreign_before[first]) * NEIGHBOURS > end - first)
            is_ordinary[i] = saves_rbx(code, &code->functions[i]);
    }
    return true;
}

void evidence_prepare(struct image *image, const atomic_bool *is_cancelled)
{
    struct code *code = code_of(image);
    if (code->ordinary)
        return;
    bool *is_ordinary = arena_alloc(&code->arena, code->function_count + 1, sizeof(bool));
    if (image_facts(image)->is_go || has_blind_unwinder(image) ||
        judge_functions(code, is_ordinary, is_cancelled))
        code->ordinary = is_ordinary;
}

static const bool *ordinary_functions(struct code *code)
{
    evidence_prepare(code->image, NULL);
    return code->ordinary;
}

// The twin has followed no function, so data among the code may have led its sweep astray.
static bool has_swept_alike(const struct code *code, const struct code *twin)
{
    for (const struct chunk *chunk = twin->chunks; chunk < twin->chunks + twin->function_count;
         chunk++)
        if (chunk->end && !marks_include(&twin->boundaries, &code->reached, chunk->address,
                                         chunk->is_broken ? chunk->end : chunk->decoded_end))
            return false;
    return true;
}

void evidence_adopt(struct image *image, struct image *twin)
{
    struct code *code = code_of(image);
    const struct code *judged = image_attachment(twin);
    if (!code->ordinary && judged && judged->ordinary && !image_is_stale(twin) &&
        snapshot_is_twin(image_snapshot(image), image_snapshot(twin)) &&
        judged->function_count == code->function_count && has_swept_alike(code, judged))
        code->ordinary =
            arena_copy(&code->arena, judged->ordinary, code->function_count + 1, sizeof(bool));
}

// Whether its unwind rules tell where it has saved each register that it changes, of those that it
// must keep for its caller.
static bool keeps_registers(struct code *code, const struct chunk *chunk)
{
    static const struct {
        ZydisRegister name;
        uint8_t number;
    } kept[] = {{ZYDIS_REGISTER_RBX, DWARF_RBX},
                {ZYDIS_REGISTER_R12, 12},
                {ZYDIS_REGISTER_R13, 13},
                {ZYDIS_REGISTER_R14, 14},
                {ZYDIS_REGISTER_R15, 15}};
    const struct unwind_entry *entry = unwind_entry_at(code->image, chunk->address);
    if (!entry) // it is known to be C
        return true;
    struct unwind_rules rules = entry->own_rules;
    struct instruction at;
    for (uint64_t address = chunk->address;
         address < chunk->function_end && code_decode(code, address, &at); address += at.size) {
        struct full_instruction full;
        instruction_expand(&at, &full);
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            if (instruction_writes(&full, kept[i].name) &&
                !memchr(rules.bytes, DW_CFA_offset | kept[i].number, rules.size) &&
                !memmem(rules.bytes, rules.size, (uint8_t[]){DW_CFA_expression, kept[i].number}, 2))
                return false;
    }
    return true;
}

bool evidence_is_ordinary(struct image *image, uint64_t address)
{
    struct code *code = code_of(image);
    const struct chunk *chunk = code_chunk_at(code, address);
    return chunk && chunk->function &&
           ordinary_functions(code)[chunk->function - code->functions] &&
           keeps_registers(code, chunk);
}

void evidence_list_doubtful_exports(struct image *image, struct map *names)
{
    struct code *code = code_of(image);
    const bool *is_ordinary = ordinary_functions(code);
    for (size_t i = 0; i < code->function_count; i++) {
        const struct function *function = &code->functions[i];
        for (size_t k = 0; !is_ordinary[i] && k < function->symbol_count; k++)
            if (function->symbols[k]->is_dynamic)
                map_put_text(names, function->symbols[k]->name, image);
    }
}

static void add_range(struct ranges *ranges, uint64_t start, uint64_t end)
{
    if (ranges->count && vec_last(ranges)->end == start)
        vec_last(ranges)->end = end;
    else
        vec_push(ranges, (struct range){start, end});
}

static bool is_doubtful(struct code *code, uint64_t slot, const struct map *doubtful_exports)
{
    const char *name = slots_find(code, slot).name;
    return name && map_get_text(doubtful_exports, name);
}

// Until the loader has bound a slot, that leads to a stub which does so.
static void list_stubs(struct code *code, const struct region *region, uint64_t bias,
                       const struct map *doubtful_exports, struct marks *doubtful,
                       struct ranges *ranges)
{
    enum { LEAST_STUB_SIZE = 8 };
    for (uint64_t at = region->address; at < region->address + region->size;
         at += LEAST_STUB_SIZE) {
        uint64_t slot = slots_address_behind(code, at);
        if (!marks_has_any(doubtful, at, at + LEAST_STUB_SIZE) &&
            !(slot && is_doubtful(code, slot, doubtful_exports)))
            add_range(ranges, bias + at, bias + at + LEAST_STUB_SIZE);
    }
}

static void list_imports(struct code *code, uint64_t bias, const struct map *doubtful_exports,
                         struct ranges *ranges)
{
    __attribute__((cleanup(marks_fini))) struct marks doubtful = code_new_marks(code);
    slots_find(code, 0);
    map_each (entry, &code->slots) {
        uint64_t binder;
        const uint8_t *bytes = image_bytes(code->image, entry->number, sizeof binder);
        if (bytes && is_doubtful(code, entry->number, doubtful_exports)) {
            memcpy(&binder, bytes, sizeof binder);
            marks_put(&doubtful, binder, true);
        }
    }
    size_t count = 0;
    for (const struct region *region = image_regions(code->image, &count); count--; region++)
        if (region->is_code && is_in_section(code, region->address, ".plt"))
            list_stubs(code, region, bias, doubtful_exports, &doubtful, ranges);
}

void evidence_list_ranges(struct image *image, uint64_t bias, const struct map *doubtful_exports,
                          struct ranges *ranges)
{
    struct code *code = code_of(image);
    const bool *is_ordinary = ordinary_functions(code);
    for (size_t i = 0; i < code->function_count; i++) {
        if (!is_ordinary[i])
            continue;
        // What follows a function is padding if it is short, and else code that has no rules.
        enum { MAX_PADDING = 64 };
        const struct chunk *chunk = code_chunk_at(code, code->functions[i].address);
        uint64_t end =
            chunk->end - chunk->function_end < MAX_PADDING ? chunk->end : chunk->function_end;
        add_range(ranges, bias + chunk->address, bias + end);
    }
    list_imports(code, bias, doubtful_exports, ranges);
}
