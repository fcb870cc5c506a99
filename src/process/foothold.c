// The unwind table can't move, since glibc remembers where it is, and it has no room to grow. So
// the entries behind it move to the unused end of the vDSO, and gain the thunks'; the table and the
// resident code then share the place that they leave.
#include "process/foothold.h"

#include "process/denial.h"
#include "process/memory.h"

#include <dwarf.h>
#include <string.h>
#include <unistd.h>

#define MAGIC 0x3130746661726721 // changes with any layout that a later graft reads
enum { RELATIVE_32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

struct table {
    uint8_t version, entries_encoding, count_encoding, row_encoding;
    int32_t entries; // from this field
    uint32_t count;
    struct table_row {
        int32_t code, entry; // from the table
    } rows[];
};

// File offsets and addresses are the same in a vDSO.
struct vdso {
    uint64_t remote_addr;
    uint8_t *bytes;
    size_t size;
    Elf64_Ehdr *header;
    Elf64_Phdr *load, *table_segment;
    struct table *table;
    Elf64_Shdr *table_section, *entries_section;
    uint64_t clock_gettime;
};

#define scoped_resident __attribute__((cleanup(resident_fini))) struct resident

// Kept in the vDSO's last bytes.
struct stored {
    uint32_t code, clock_gettime;
    uint64_t table;
    struct foothold_note note;
};

static void *part(const struct vdso *vdso, uint64_t offset, uint64_t size)
{
    return offset <= vdso->size && size <= vdso->size - offset ? vdso->bytes + offset : NULL;
}

static size_t offset_of(const struct vdso *vdso, const void *place)
{
    return (size_t)((const uint8_t *)place - vdso->bytes);
}

static void find_clock(struct vdso *vdso, const Elf64_Shdr *symbols, const Elf64_Shdr *names)
{
    static const char wanted[] = "__vdso_clock_gettime";
    const Elf64_Sym *table = part(vdso, symbols->sh_offset, symbols->sh_size);
    for (size_t i = 0; table && i < symbols->sh_size / sizeof *table; i++) {
        const char *name = part(vdso, names->sh_offset + table[i].st_name, sizeof wanted);
        if (name && memcmp(name, wanted, sizeof wanted) == 0)
            vdso->clock_gettime = table[i].st_value;
    }
}

static bool parse(struct vdso *vdso)
{
    Elf64_Ehdr *header = vdso->header = part(vdso, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    Elf64_Phdr *segments = part(vdso, header->e_phoff, header->e_phnum * sizeof *segments);
    Elf64_Shdr *sections = part(vdso, header->e_shoff, header->e_shnum * sizeof *sections);
    for (size_t i = 0; segments && i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_LOAD && !segments[i].p_vaddr)
            vdso->load = &segments[i];
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            vdso->table_segment = &segments[i];
    }
    if (vdso->table_segment)
        vdso->table = part(vdso, vdso->table_segment->p_offset, sizeof *vdso->table);
    const struct table *table = vdso->table;
    if (!sections || !vdso->load || !table || table->entries_encoding != RELATIVE_32 ||
        table->count_encoding != DW_EH_PE_udata4 ||
        table->row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    for (size_t i = 0; i < header->e_shnum; i++) {
        if (sections[i].sh_offset == offset_of(vdso, table))
            vdso->table_section = &sections[i];
        if (sections[i].sh_offset == offset_of(vdso, &table->entries) + (size_t)table->entries)
            vdso->entries_section = &sections[i];
        if (sections[i].sh_type == SHT_DYNSYM && sections[i].sh_link < header->e_shnum)
            find_clock(vdso, &sections[i], &sections[sections[i].sh_link]);
    }
    const Elf64_Shdr *entries = vdso->entries_section;
    return vdso->table_section && entries && part(vdso, entries->sh_offset, entries->sh_size) &&
           entries->sh_offset - offset_of(vdso, &table->rows[table->count]) < 8;
}

static void add_word(struct strbuf *entries, size_t word)
{
    strbuf_add_bytes(entries, &(uint32_t){(uint32_t)word}, sizeof(uint32_t));
}

static void add_entry(struct strbuf *entries, const struct strbuf *body)
{
    size_t padded = (body->length + 3) & ~3UL;
    add_word(entries, padded);
    strbuf_add_bytes(entries, body->bytes, body->length);
    for (size_t i = body->length; i < padded; i++)
        strbuf_add_char(entries, DW_CFA_nop);
}

// Copies the entries as they would be at `offset`, up to any terminator.
static void copy_entries(const struct vdso *vdso, size_t offset, struct strbuf *entries)
{
    const Elf64_Shdr *section = vdso->entries_section;
    struct {
        uint32_t length, common, code;
    } head;
    for (size_t at = 0; at + sizeof head <= section->sh_size;
         at += head.length + sizeof head.length) {
        const uint8_t *entry = vdso->bytes + section->sh_offset + at;
        memcpy(&head, entry, sizeof head);
        if (head.length < sizeof head || head.length > section->sh_size - at - sizeof head.length)
            return;
        if (head.common)
            head.code -= (uint32_t)(offset - section->sh_offset);
        strbuf_add_bytes(entries, &head, sizeof head);
        strbuf_add_bytes(entries, entry + sizeof head,
                         head.length + sizeof head.length - sizeof head);
    }
}

// Builds the entries for `offset`, and notes where each thunk's is.
static void build_entries(const struct vdso *vdso, const struct resident *resident, size_t code,
                          size_t offset, struct strbuf *entries, size_t thunk_entries[THUNK_KINDS])
{
    strbuf_truncate(entries, 0);
    copy_entries(vdso, offset, entries);
    size_t common = entries->length;
    scoped_strbuf body = {0};
    const uint8_t common_body[] = {
        0, 0, 0, 0, 1, 'z', 'R', 0, 1, 1, resident->return_column, 1, RELATIVE_32};
    strbuf_add_bytes(&body, common_body, sizeof common_body);
    add_entry(entries, &body);
    for (int kind = 0; kind < THUNK_KINDS; kind++) {
        thunk_entries[kind] = offset + entries->length;
        strbuf_truncate(&body, 0);
        add_word(&body, entries->length + 4 - common);
        add_word(&body, code + resident->thunks[kind] - (thunk_entries[kind] + 8));
        add_word(&body, resident->thunk_size);
        strbuf_add_char(&body, 0);
        strbuf_add_bytes(&body, resident->rules[kind].bytes, resident->rules[kind].length);
        add_entry(entries, &body);
    }
    add_word(entries, 0);
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct table_row *)a)->code, ((const struct table_row *)b)->code);
}

static void extend_table(struct vdso *vdso, const struct resident *resident, size_t code,
                         int32_t moved, const size_t thunk_entries[THUNK_KINDS])
{
    struct table *table = vdso->table;
    size_t base = offset_of(vdso, table);
    table->entries += moved;
    for (uint32_t i = 0; i < table->count; i++)
        table->rows[i].entry += moved;
    for (int kind = 0; kind < THUNK_KINDS; kind++)
        table->rows[table->count++] = (struct table_row){
            (int32_t)(code + resident->thunks[kind] - base), (int32_t)(thunk_entries[kind] - base)};
    qsort(table->rows, table->count, sizeof *table->rows, compare_rows);

    vdso->table_segment->p_filesz = vdso->table_segment->p_memsz = vdso->table_section->sh_size =
        offset_of(vdso, &table->rows[table->count]) - base;
}

// Gives the new offset of the entries, or 0 if there is no room.
static size_t make(struct vdso *vdso, const struct resident *resident)
{
    Elf64_Shdr *section = vdso->entries_section;
    size_t code = (section->sh_offset + section->sh_size - resident->code.length) & ~15UL;
    scoped_strbuf entries = {0};
    size_t thunk_entries[THUNK_KINDS];
    build_entries(vdso, resident, code, 0, &entries, thunk_entries);
    size_t offset = (vdso->size - sizeof(struct stored) - entries.length) & ~7UL;
    if (code < offset_of(vdso, &vdso->table->rows[vdso->table->count + THUNK_KINDS]) ||
        code > vdso->size || offset < vdso->load->p_filesz || offset > vdso->size)
        return 0;

    build_entries(vdso, resident, code, offset, &entries, thunk_entries);
    extend_table(vdso, resident, code, (int32_t)(offset - section->sh_offset), thunk_entries);
    section->sh_offset = section->sh_addr = offset;
    section->sh_size = entries.length;
    vdso->load->p_filesz = vdso->load->p_memsz = vdso->size;
    // Where there is no other room the section headers go, which only debuggers miss.
    if (offset < vdso->header->e_shoff + vdso->header->e_shnum * sizeof *section)
        vdso->header->e_shoff = vdso->header->e_shnum = vdso->header->e_shstrndx = 0;
    memcpy(vdso->bytes + offset, entries.bytes, entries.length);
    memcpy(vdso->bytes + code, resident->code.bytes, resident->code.length);
    struct stored stored = {.code = (uint32_t)code,
                            .clock_gettime = (uint32_t)vdso->clock_gettime,
                            .table = offset_of(vdso, vdso->table)};
    memcpy(vdso->bytes + vdso->size - sizeof stored, &stored, sizeof stored);
    return offset;
}

static struct error *write_part(struct code_writer *writer, const struct vdso *vdso, size_t start,
                                size_t end)
{
    return code_writer_write(writer, vdso->remote_addr + start, vdso->bytes + start, end - start);
}

static struct error *install(struct code_writer *writer, const struct mapping *mapping,
                             const struct resident *resident)
{
    size_t size = mapping->end - mapping->address;
    scoped_free uint8_t *bytes = xcalloc(size, 1);
    TRY(memory_read(writer->memory_fd, mapping->address, bytes, size));
    struct vdso vdso = {.remote_addr = mapping->address, .bytes = bytes, .size = size};
    if (!parse(&vdso))
        return denial_for_good(error_new("its vDSO has no unwind table that graft can extend"));
    size_t entries = make(&vdso, resident);
    if (!entries)
        return denial_for_good(error_new("its vDSO has no room for graft's return thunk"));

    // Other threads may be unwinding, and graft may die: in this order, the table never leads to
    // entries that are not there yet, nor counts rows that are not.
    size_t count = offset_of(&vdso, &vdso.table->count), rows = offset_of(&vdso, vdso.table->rows);
    TRY(write_part(writer, &vdso, entries, size));
    TRY(write_part(writer, &vdso, 0, count));
    TRY(write_part(writer, &vdso, rows, entries));
    TRY(write_part(writer, &vdso, count, rows));
    struct foothold_note note = {.magic = MAGIC};
    return code_writer_write(writer, mapping->end - sizeof note, &note, sizeof note);
}

struct error *foothold_read(int memory_fd, const struct maps *maps, struct foothold *foothold)
{
    *foothold = (struct foothold){0};
    const struct mapping *mapping = maps_named(maps, "[vdso]");
    if (!mapping)
        return NULL;
    struct stored stored;
    TRY(memory_read(memory_fd, mapping->end - sizeof stored, &stored, sizeof stored));
    if (stored.note.magic != MAGIC)
        return NULL;
    scoped_resident resident = {0};
    TRY(resident_init(&resident));

    uint64_t code = mapping->address + stored.code;
    *foothold = (struct foothold){
        .thunk_return_offset = resident.thunk_return,
        .plain_return = code + resident.plain_return,
        .gadget = code + resident.gadget,
        .code_start = code,
        .code_end = code + resident.code.length,
        .clock_gettime = stored.clock_gettime ? mapping->address + stored.clock_gettime : 0,
        .table = mapping->address + stored.table,
        .note_addr = mapping->end - sizeof stored.note,
        .note = stored.note,
    };
    for (int kind = 0; kind < THUNK_KINDS; kind++)
        foothold->thunks[kind] = code + resident.thunks[kind];
    return NULL;
}

struct error *foothold_make(struct code_writer *writer, const struct maps *maps,
                            struct foothold *foothold)
{
    TRY(foothold_read(writer->memory_fd, maps, foothold));
    if (foothold->note.magic)
        return NULL;
    const struct mapping *mapping = maps_named(maps, "[vdso]");
    if (!mapping && memory_auxiliary_value(maps->tid, AT_SYSINFO_EHDR))
        return error_new("it has unmapped its vDSO, which graft needs");
    if (!mapping)
        return denial_for_good(
            error_new("the kernel gives it no vDSO (as with vdso=0), which graft needs"));
    scoped_resident resident = {0};
    TRY(resident_init(&resident));
    TRY(install(writer, mapping, &resident));
    return foothold_read(writer->memory_fd, maps, foothold);
}

struct error *foothold_store_note(struct code_writer *writer, const struct foothold *foothold)
{
    return code_writer_write(writer, foothold->note_addr, &foothold->note, sizeof foothold->note);
}
