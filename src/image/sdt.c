#include "image/sdt.h"

#include "image/cursor.h"
#include "image/internal.h"

#include <gelf.h>
#include <string.h>

enum { NOTE_TYPE_SDT = 3 };
static const char note_owner[] = "stapsdt";

static void add_note(const struct image *image, struct byte_cursor body, struct sdt_notes *notes)
{
    struct sdt_note note = {.address = cursor_unsigned(&body, sizeof(uint64_t))};
    uint64_t linked_base = cursor_unsigned(&body, sizeof(uint64_t));
    note.semaphore = cursor_unsigned(&body, sizeof(uint64_t));
    note.provider = cursor_text(&body);
    note.name = cursor_text(&body);
    note.operands = cursor_text(&body);

    // A tool that moves a linked file moves this section too, but leaves the notes as they were.
    const struct region *base = image_find_region(image, ".stapsdt.base");
    uint64_t shift = base && linked_base ? base->address - linked_base : 0;
    note.address += shift;
    note.semaphore += note.semaphore ? shift : 0;

    const struct region *region = image_region_at(image, note.address);
    if (!body.has_failed && region && region->is_code)
        vec_push(notes, note);
}

void sdt_find_notes(const struct image *image, struct sdt_notes *notes)
{
    Elf_Data *data = elf_getdata(elf_file_find_section(&image->file, ".note.stapsdt"), NULL);
    GElf_Nhdr header;
    size_t offset = 0, owner = 0, body = 0;
    while (data && (offset = gelf_getnote(data, offset, &header, &owner, &body))) {
        const uint8_t *bytes = data->d_buf;
        if (header.n_type == NOTE_TYPE_SDT && header.n_namesz == sizeof note_owner &&
            memcmp(bytes + owner, note_owner, sizeof note_owner) == 0)
            add_note(
                image,
                (struct byte_cursor){.at = bytes + body, .end = bytes + body + header.n_descsz},
                notes);
    }
}
