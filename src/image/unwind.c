#include "image/cursor.h"
#include "image/internal.h"

#include <dwarf.h>

// What the FDEs of one CIE share.
struct common {
    struct unwind_entry model;
    uint8_t address_encoding, handlers_encoding;
    bool has_augmentation_data;
};

struct frame_section {
    const struct image *image;
    Elf_Data data;
    uint64_t address;
    struct map commons; // by offset
    struct arena arena;
};

static struct byte_cursor cursor_over(const struct frame_section *frames, const uint8_t *at,
                                      const uint8_t *end)
{
    uint64_t offset = (uint64_t)(at - (const uint8_t *)frames->data.d_buf);
    return (struct byte_cursor){.at = at, .end = end, .address = frames->address + offset};
}

static int read_entry(struct frame_section *frames, Dwarf_Off offset, Dwarf_Off *next,
                      Dwarf_CFI_Entry *entry)
{
    return dwarf_next_cfi(frames->image->facts.header->e_ident, &frames->data, true, offset, next,
                          entry);
}

static bool read_augmentation(const struct frame_section *frames, const Dwarf_CIE *cie,
                              struct common *common)
{
    common->has_augmentation_data = cie->augmentation[0] == 'z';
    if (!common->has_augmentation_data)
        return !cie->augmentation[0];
    struct byte_cursor data = cursor_over(frames, cie->augmentation_data,
                                          cie->augmentation_data + cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'R') {
            common->address_encoding = (uint8_t)cursor_unsigned(&data, 1);
        } else if (*letter == 'L') {
            common->handlers_encoding = (uint8_t)cursor_unsigned(&data, 1);
        } else if (*letter == 'P') {

            cursor_encoded(&data, (uint8_t)cursor_unsigned(&data, 1));
        } else if (*letter == 'S') {
            common->model.is_signal_frame = true;
        }
    }
    return !data.has_failed;
}

static const struct common *find_common(struct frame_section *frames, Dwarf_Off offset)
{
    struct common *common = map_get(&frames->commons, offset);
    if (common)
        return common;
    Dwarf_Off next;
    Dwarf_CFI_Entry entry;
    if (offset >= frames->data.d_size || read_entry(frames, offset, &next, &entry) != 0 ||
        !dwarf_cfi_cie_p(&entry) ||
        entry.cie.initial_instructions > entry.cie.initial_instructions_end)
        return NULL;

    common = arena_new(&frames->arena, struct common);
    common->handlers_encoding = DW_EH_PE_omit;
    common->model.common_rules = (struct unwind_rules){
        entry.cie.initial_instructions,
        (size_t)(entry.cie.initial_instructions_end - entry.cie.initial_instructions)};
    if (!read_augmentation(frames, &entry.cie, common))
        return NULL;
    map_put(&frames->commons, offset, common);
    return common;
}

static bool read_fde(struct frame_section *frames, const Dwarf_FDE *fde, struct unwind_entry *entry)
{
    const struct common *common = find_common(frames, fde->CIE_pointer);
    if (!common || fde->start > fde->end)
        return false;
    struct byte_cursor cursor = cursor_over(frames, fde->start, fde->end);
    *entry = common->model;
    entry->address = cursor_encoded(&cursor, common->address_encoding);
    entry->size = cursor_encoded(&cursor, common->address_encoding & 0x0f);
    if (common->has_augmentation_data) {
        uint64_t size = cursor_uleb128(&cursor);
        struct byte_cursor data = cursor;
        if (size && common->handlers_encoding != DW_EH_PE_omit)
            entry->handlers_address = cursor_encoded(&data, common->handlers_encoding);
        cursor_skip(&cursor, size);
    }
    entry->own_rules = (struct unwind_rules){cursor.at, (size_t)(cursor.end - cursor.at)};
    return !cursor.has_failed && entry->size &&
           image_bytes(frames->image, entry->address, entry->size);
}

static bool find_frames(const struct image *image, struct frame_section *frames)
{
    const struct region *region = image_find_region(image, ".eh_frame");
    const Elf64_Phdr *index = image_find_segment(image, PT_GNU_EH_FRAME);
    if (region) {
        frames->address = region->address;
    } else if (index) {
        struct byte_cursor header = cursor_at(image, index->p_vaddr + 1);
        uint8_t encoding = (uint8_t)cursor_unsigned(&header, 1);
        cursor_skip(&header, 2); // the encodings of its table
        frames->address = cursor_encoded(&header, encoding);
    } else {
        return false;
    }
    frames->data.d_buf = (void *)image_bytes_from(image, frames->address, &frames->data.d_size);
    if (region) {
        image_load_region(image, region);
        frames->data.d_size = region->size;
    }
    return frames->data.d_buf;
}

static void read_entries(struct image *image)
{
    struct frame_section frames = {.image = image};
    if (!find_frames(image, &frames))
        return;
    enum { TYPICAL_FDE_SIZE = 32 };
    vec_reserve(&image->unwind_entries, frames.data.d_size / TYPICAL_FDE_SIZE);
    for (Dwarf_Off offset = 0, next = 0; offset < frames.data.d_size; offset = next) {
        Dwarf_CFI_Entry raw;
        int status = read_entry(&frames, offset, &next, &raw);
        if (status > 0 || next <= offset)
            break;
        struct unwind_entry entry;
        if (status == 0 && !dwarf_cfi_cie_p(&raw) && read_fde(&frames, &raw.fde, &entry))
            vec_push(&image->unwind_entries, entry);
    }
    ADDRESS_SORT(&image->unwind_entries);
    ADDRESS_INDEX_INIT(&image->unwind_index, &image->unwind_entries);
    map_fini(&frames.commons);
    arena_fini(&frames.arena);
}

const struct unwind_entry *unwind_entries(struct image *image, size_t *count)
{
    if (!image->is_unwind_read)
        read_entries(image);
    image->is_unwind_read = true;
    *count = image->unwind_entries.count;
    return image->unwind_entries.items;
}

const struct unwind_entry *unwind_entry_at(struct image *image, uint64_t address)
{
    size_t count = 0;
    const struct unwind_entry *entries = unwind_entries(image, &count);
    size_t rank = ADDRESS_INDEX_RANK(&image->unwind_index, &image->unwind_entries, address);
    const struct unwind_entry *entry = rank ? &entries[rank - 1] : NULL;
    return entry && address - entry->address < entry->size ? entry : NULL;
}

bool unwind_has_own_rules(const struct unwind_entry *entry)
{
    return entry->own_rules.size && entry->own_rules.bytes[0] != DW_CFA_nop;
}

bool unwind_find_landing_pads(const struct image *image, const struct unwind_entry *entry,
                              struct addresses *pads)
{
    if (!entry->handlers_address)
        return true;
    struct byte_cursor table = cursor_at(image, entry->handlers_address);
    uint8_t encoding = (uint8_t)cursor_unsigned(&table, 1);
    uint64_t base = encoding == DW_EH_PE_omit ? entry->address : cursor_encoded(&table, encoding);
    if (cursor_unsigned(&table, 1) != DW_EH_PE_omit)
        cursor_uleb128(&table); // where the types are

    encoding = (uint8_t)cursor_unsigned(&table, 1);
    uint64_t size = cursor_uleb128(&table), start = table.address;
    while (table.address - start < size && !table.has_failed) {
        cursor_encoded(&table, encoding); // the start of the calls
        cursor_encoded(&table, encoding); // their length
        uint64_t pad = cursor_encoded(&table, encoding);
        cursor_uleb128(&table); // the action
        if (pad)
            vec_push(pads, base + pad);
    }
    return !table.has_failed;
}

bool unwind_frame_at(struct image *image, uint64_t address, struct unwind_frame *frame)
{
    const struct unwind_entry *entry = unwind_entry_at(image, address);
    if (!entry)
        return false;
    if (entry == image->recent_frame.entry && address >= image->recent_frame.address &&
        address < image->recent_frame.end) {
        *frame = image->recent_frame.frame;
        return true;
    }
    if (!image->cfi)
        image->cfi = dwarf_getcfi_elf(image->file.elf);
    scoped_free Dwarf_Frame *rules = NULL;
    if (!image->cfi || dwarf_cfi_addrframe(image->cfi, address, &rules) != 0)
        return false;

    Dwarf_Op *ops = NULL, storage[3];
    size_t count = 0;
    if (dwarf_frame_cfa(rules, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx)
        return false;
    *frame = (struct unwind_frame){.base_register = (unsigned)ops->number,
                                   .base_offset = (int64_t)ops->number2};

    Dwarf_Addr end = 0;
    int column = dwarf_frame_info(rules, NULL, &end, NULL);
    if (dwarf_frame_register(rules, column, storage, &ops, &count) == 0 && count == 2 &&
        ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst) {
        frame->is_return_in_frame = true;
        frame->return_offset = (int64_t)ops[1].number;
    }
    image->recent_frame = (__typeof__(image->recent_frame)){entry, address, end, *frame};
    return true;
}
