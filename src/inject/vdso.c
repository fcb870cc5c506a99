// The unwind table can't move, since glibc remembers where it is, and it has no room to grow. So
// the entries behind it move to the unused end of the vDSO, and gain the thunk's; the table and the
// thunk then share the place that they leave. The gadget needs no rules, and goes to the end too.
#include "inject/vdso.h"

#include "process/denial.h"
#include "process/memory.h"

#include <dwarf.h>
#include <string.h>
#include <unistd.h>

#define MAGIC 0x3330746661726721 // changes with any layout that a later graft reads
// Of a process that the first release has been in. Its gadget still serves.
#define FIRST_MAGIC 0x3130746661726721
enum { FIRST_GADGET_OFFSET = 30 };
enum { RELATIVE_32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

struct vdso_table {
    uint8_t version, entries_encoding, count_encoding, row_encoding;
    int32_t entries; // from this field
    uint32_t count;
    struct table_row {
        int32_t code, entry; // from the table
    } rows[];
};

// File offsets and addresses are the same in a vDSO.
struct vdso_image {
    uint64_t remote_addr;
    uint8_t *bytes;
    size_t size;
    Elf64_Ehdr *header;
    Elf64_Phdr *load, *table_segment;
    struct vdso_table *table;
    Elf64_Shdr *table_section, *entries_section;
    uint64_t clock_gettime;
    char *moved_entries; // they may go over the section headers, so they are put there last
};

// Kept in the vDSO's last bytes. These are offsets.
struct stored {
    uint16_t gadget, clock_gettime, table;
    uint16_t thunk, landings;
    uint16_t row_entry, entries[THUNK_KINDS]; // the table's pointer to the thunk's rules, and those
    struct vdso_note note;
};

struct first_stored {
    uint32_t code, clock_gettime;
    uint64_t table;
    struct vdso_note note;
};
_Static_assert(sizeof(struct stored) == sizeof(struct first_stored), "one replaces the other");

static void *part(const struct vdso_image *image, uint64_t offset, uint64_t size)
{
    return offset <= image->size && size <= image->size - offset ? image->bytes + offset : NULL;
}

static size_t offset_of(const struct vdso_image *image, const void *place)
{
    return (size_t)((const uint8_t *)place - image->bytes);
}

static void find_clock(struct vdso_image *image, const Elf64_Shdr *symbols, const Elf64_Shdr *names)
{
    static const char wanted[] = "__vdso_clock_gettime";
    const Elf64_Sym *table = part(image, symbols->sh_offset, symbols->sh_size);
    for (size_t i = 0; table && i < symbols->sh_size / sizeof *table; i++) {
        const char *name = part(image, names->sh_offset + table[i].st_name, sizeof wanted);
        if (name && memcmp(name, wanted, sizeof wanted) == 0)
            image->clock_gettime = table[i].st_value;
    }
}

static bool parse(struct vdso_image *image)
{
    Elf64_Ehdr *header = image->header = part(image, 0, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    Elf64_Phdr *segments = part(image, header->e_phoff, header->e_phnum * sizeof *segments);
    Elf64_Shdr *sections = part(image, header->e_shoff, header->e_shnum * sizeof *sections);
    for (size_t i = 0; segments && i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_LOAD && !segments[i].p_vaddr)
            image->load = &segments[i];
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            image->table_segment = &segments[i];
    }
    if (image->table_segment)
        image->table = part(image, image->table_segment->p_offset, sizeof *image->table);
    const struct vdso_table *table = image->table;
    if (!sections || !image->load || !table || table->entries_encoding != RELATIVE_32 ||
        table->count_encoding != DW_EH_PE_udata4 ||
        table->row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    for (size_t i = 0; i < header->e_shnum; i++) {
        if (sections[i].sh_offset == offset_of(image, table))
            image->table_section = &sections[i];
        if (sections[i].sh_offset == offset_of(image, &table->entries) + (size_t)table->entries)
            image->entries_section = &sections[i];
        if (sections[i].sh_type == SHT_DYNSYM && sections[i].sh_link < header->e_shnum)
            find_clock(image, &sections[i], &sections[sections[i].sh_link]);
    }
    const Elf64_Shdr *entries = image->entries_section;
    return image->table_section && entries && part(image, entries->sh_offset, entries->sh_size) &&
           entries->sh_offset - offset_of(image, &table->rows[table->count]) < 8;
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
static void copy_entries(const struct vdso_image *image, size_t offset, struct strbuf *entries)
{
    const Elf64_Shdr *section = image->entries_section;
    struct {
        uint32_t length, common, code;
    } head;
    for (size_t at = 0; at + sizeof head <= section->sh_size;
         at += head.length + sizeof head.length) {
        const uint8_t *entry = image->bytes + section->sh_offset + at;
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

// Builds the entries for `offset`, and notes where the thunk's are.
static void build_entries(const struct vdso_image *image, const struct thunk *thunk, size_t offset,
                          struct strbuf *entries, struct stored *stored)
{
    strbuf_truncate(entries, 0);
    copy_entries(image, offset, entries);
    for (int kind = 0; kind < THUNK_KINDS; kind++) {
        size_t common = entries->length;
        scoped_strbuf body = {0};
        add_word(&body, 0);
        strbuf_add(&body, kind == THUNK_USUAL ? "\1zRS" : "\1zR");
        strbuf_add_bytes(&body, (const uint8_t[]){0, 1, 1, thunk->return_column, 1, RELATIVE_32},
                         6);
        add_entry(entries, &body);

        stored->entries[kind] = (uint16_t)(offset + entries->length);
        strbuf_truncate(&body, 0);
        add_word(&body, entries->length + 4 - common);
        add_word(&body, (size_t)stored->thunk - stored->entries[kind] - 8);
        add_word(&body, thunk->code.length);
        strbuf_add_char(&body, 0);
        strbuf_add_bytes(&body, thunk->rules[kind].bytes, thunk->rules[kind].length);
        add_entry(entries, &body);
    }
    add_word(entries, 0);
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct table_row *)a)->code, ((const struct table_row *)b)->code);
}

static void extend_table(struct vdso_image *image, int32_t moved, struct stored *stored)
{
    struct vdso_table *table = image->table;
    size_t base = offset_of(image, table);
    table->entries += moved;
    for (uint32_t i = 0; i < table->count; i++)
        table->rows[i].entry += moved;
    struct table_row row = {(int32_t)(stored->thunk - base),
                            (int32_t)(stored->entries[THUNK_USUAL] - base)};
    table->rows[table->count++] = row;
    qsort(table->rows, table->count, sizeof row, compare_rows);
    const struct table_row *placed =
        bsearch(&row, table->rows, table->count, sizeof row, compare_rows);
    stored->row_entry = (uint16_t)offset_of(image, &placed->entry);

    image->table_segment->p_filesz = image->table_segment->p_memsz = image->table_section->sh_size =
        offset_of(image, &table->rows[table->count]) - base;
}

// Puts the entries before `*free_end`, and lowers that. Changes nothing if there is no room.
static struct error *add_thunk(struct vdso_image *image, size_t *free_end, struct stored *stored)
{
    Elf64_Shdr *section = image->entries_section;
    size_t start = offset_of(image, &image->table->rows[image->table->count + 1]);
    scoped_thunk bare = {0};
    TRY(thunk_init(&bare, 0, 0, 0));
    size_t end = section->sh_offset + section->sh_size;
    if (end < start + bare.code.length + THUNK_LEAST_LANDINGS)
        return NULL;
    size_t room = end - start - bare.code.length;
    struct stored made = *stored;
    made.thunk = (uint16_t)start;
    made.landings = (uint16_t)(room < THUNK_MOST_LANDINGS ? room : THUNK_MOST_LANDINGS);
    scoped_thunk thunk = {0};
    TRY(thunk_init(&thunk, made.landings, image->remote_addr + start,
                   image->remote_addr + image->size - sizeof made +
                       offsetof(struct stored, note.records)));
    scoped_strbuf entries = {0};
    build_entries(image, &thunk, 0, &entries, &made);
    size_t offset = (*free_end - entries.length) & ~7UL;
    if (offset < image->load->p_filesz || offset > image->size)
        return NULL;

    build_entries(image, &thunk, offset, &entries, &made);
    extend_table(image, (int32_t)(offset - section->sh_offset), &made);
    section->sh_offset = section->sh_addr = *free_end = offset;
    section->sh_size = entries.length;
    image->load->p_filesz = image->load->p_memsz = image->size;
    image->moved_entries = take(entries.bytes);
    memcpy(image->bytes + start, thunk.code.bytes, thunk.code.length);
    *stored = made;
    return NULL;
}

static struct error *write_part(struct code_writer *writer, const struct vdso_image *image,
                                size_t start, size_t end)
{
    return code_writer_write(writer, image->remote_addr + start, image->bytes + start, end - start);
}

static struct error *install(struct code_writer *writer, const struct mapping *mapping)
{
    size_t size = mapping->end - mapping->address;
    scoped_free uint8_t *bytes = xcalloc(size, 1);
    TRY(memory_read(writer->memory_fd, mapping->address, bytes, size));
    struct vdso_image image = {.remote_addr = mapping->address, .bytes = bytes, .size = size};
    if (size > UINT16_MAX || !parse(&image))
        return denial_for_good(error_new("its vDSO has no unwind table that graft can extend"));
    scoped_strbuf gadget = {0};
    TRY(resident_gadget(&gadget));
    size_t free_end = size - sizeof(struct stored) - gadget.length;
    if (free_end < image.load->p_filesz)
        return denial_for_good(error_new("its vDSO has no room for graft's code"));
    struct stored stored = {.gadget = (uint16_t)free_end,
                            .clock_gettime = (uint16_t)image.clock_gettime,
                            .table = (uint16_t)offset_of(&image, image.table)};
    TRY(add_thunk(&image, &free_end, &stored));
    scoped_free char *entries = image.moved_entries;
    size_t entries_size = image.entries_section->sh_size;
    // Where there is no other room the section headers go, which only debuggers miss.
    if (free_end < image.header->e_shoff + image.header->e_shnum * sizeof(Elf64_Shdr))
        image.header->e_shoff = image.header->e_shnum = image.header->e_shstrndx = 0;
    if (entries)
        memcpy(bytes + free_end, entries, entries_size);
    memcpy(bytes + stored.gadget, gadget.bytes, gadget.length);
    memcpy(bytes + size - sizeof stored, &stored, sizeof stored);

    // Other threads may be unwinding, and graft may die: in this order, the table never leads to
    // entries that are not there yet, nor counts rows that are not.
    size_t count = offset_of(&image, &image.table->count),
           rows = offset_of(&image, image.table->rows);
    TRY(write_part(writer, &image, free_end, size));
    TRY(write_part(writer, &image, 0, count));
    TRY(write_part(writer, &image, rows, free_end));
    TRY(write_part(writer, &image, count, rows));
    struct vdso_note note = {.magic = MAGIC};
    return code_writer_write(writer, mapping->end - sizeof note, &note, sizeof note);
}

static struct error *read_stored(int memory_fd, uint64_t note_addr, struct stored *stored)
{
    TRY(memory_read(memory_fd, note_addr - offsetof(struct stored, note), stored, sizeof *stored));
    if (stored->note.magic == FIRST_MAGIC) {
        struct first_stored first;
        memcpy(&first, stored, sizeof first);
        *stored = (struct stored){.gadget = (uint16_t)(first.code + FIRST_GADGET_OFFSET),
                                  .clock_gettime = (uint16_t)first.clock_gettime,
                                  .table = (uint16_t)first.table,
                                  .note = {FIRST_MAGIC, .agent = first.note.agent}};
    }
    return NULL;
}

struct error *vdso_read(int memory_fd, const struct maps *maps, struct vdso *vdso)
{
    *vdso = (struct vdso){0};
    const struct mapping *mapping = maps_named(maps, "[vdso]");
    if (!mapping)
        return NULL;
    struct stored stored;
    TRY(read_stored(memory_fd, mapping->end - sizeof stored.note, &stored));
    if (stored.note.magic != MAGIC && stored.note.magic != FIRST_MAGIC)
        return NULL;
    *vdso = (struct vdso){
        .gadget = mapping->address + stored.gadget,
        .landings = stored.landings,
        .clock_gettime = stored.clock_gettime ? mapping->address + stored.clock_gettime : 0,
        .table = mapping->address + stored.table,
        .note_addr = mapping->end - sizeof stored.note,
        .note = stored.note,
    };
    if (stored.note.magic == FIRST_MAGIC) {
        vdso->first_release_agent = stored.note.agent;
        vdso->note.agent = 0;
    }
    if (!stored.landings)
        return NULL;
    scoped_thunk bare = {0};
    TRY(thunk_init(&bare, 0, 0, 0));
    vdso->code_start = mapping->address + stored.thunk;
    vdso->code_end = vdso->code_start + stored.landings + bare.code.length;
    vdso->plain_return = vdso->code_start + stored.landings + bare.plain_return;
    return NULL;
}

// That release's thunk and memory stay as they are, for the calls that may yet return through them.
static struct error *take_over(struct code_writer *writer, const struct vdso *vdso)
{
    struct stored stored;
    TRY(read_stored(writer->memory_fd, vdso->note_addr, &stored));
    stored.note = (struct vdso_note){.magic = MAGIC};
    return code_writer_write(writer, vdso->note_addr - offsetof(struct stored, note), &stored,
                             sizeof stored);
}

struct error *vdso_make(struct code_writer *writer, const struct maps *maps, struct vdso *vdso)
{
    TRY(vdso_read(writer->memory_fd, maps, vdso));
    if (vdso->note.magic == MAGIC)
        return NULL;
    const struct mapping *mapping = maps_named(maps, "[vdso]");
    if (!mapping && memory_auxiliary_value(maps->tid, AT_SYSINFO_EHDR))
        return error_new("it has unmapped its vDSO, which graft needs");
    if (!mapping)
        return denial_for_good(
            error_new("the kernel gives it no vDSO (as with vdso=0), which graft needs"));
    TRY(vdso->note.magic ? take_over(writer, vdso) : install(writer, mapping));
    return vdso_read(writer->memory_fd, maps, vdso);
}

struct error *vdso_choose_rules(struct code_writer *writer, const struct vdso *vdso,
                                enum thunk_kind kind)
{
    struct stored stored;
    TRY(read_stored(writer->memory_fd, vdso->note_addr, &stored));
    uint64_t remote_addr = vdso->table - stored.table + stored.row_entry;
    int32_t now, wanted = stored.entries[kind] - stored.table;
    TRY(memory_read(writer->memory_fd, remote_addr, &now, sizeof now));
    return now == wanted ? NULL : code_writer_write(writer, remote_addr, &wanted, sizeof wanted);
}

struct error *vdso_store_note(struct code_writer *writer, const struct vdso *vdso)
{
    return code_writer_write(writer, vdso->note_addr, &vdso->note, sizeof vdso->note);
}
