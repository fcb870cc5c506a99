// The Go runtime needs the name and bounds of each function, so they survive stripping, in the
// table that it calls pclntab. This reads the layout of Go 1.18 and later.
#include "image/cursor.h"
#include "image/internal.h"

static const uint32_t magic_go_1_18 = 0xfffffff0, magic_go_1_20 = 0xfffffff1;

void go_table_read(struct image *image, struct symbol_table *table)
{
    const struct region *region = image_find_region(image, ".gopclntab");
    if (!region)
        region = image_find_region(image, ".data.rel.ro.gopclntab");
    const struct region *text = image_find_region(image, ".text");
    if (!region || !text)
        return;

    struct cursor header = cursor_at(image, region->address);
    uint64_t magic = cursor_unsigned(&header, 4);
    cursor_skip(&header, 4); // the sizes of an instruction and a pointer
    uint64_t count = cursor_unsigned(&header, 8);
    cursor_skip(&header, 8); // the number of files
    uint64_t code = cursor_unsigned(&header, 8);
    uint64_t names = region->address + cursor_unsigned(&header, 8);
    cursor_skip(&header, 3 * sizeof(uint64_t)); // the tables of units, files and lines
    uint64_t functions = region->address + cursor_unsigned(&header, 8);
    if (header.has_failed || (magic != magic_go_1_18 && magic != magic_go_1_20))
        return;
    if (!code) // left to a relocation
        code = text->address;

    struct cursor rows = cursor_at(image, functions);
    uint64_t start = cursor_unsigned(&rows, 4);
    for (uint64_t i = 0; i < count; i++) {
        struct cursor details = cursor_at(image, functions + cursor_unsigned(&rows, 4) + 4);
        struct cursor name = cursor_at(image, names + cursor_unsigned(&details, 4));
        uint64_t end = cursor_unsigned(&rows, 4);
        struct symbol symbol = {.name = cursor_text(&name),
                                .address = code + start,
                                .size = end - start,
                                .type = STT_FUNC,
                                .binding = STB_GLOBAL};
        if (rows.has_failed || details.has_failed || name.has_failed || end < start)
            return;
        vec_push(table, symbol);
        start = end;
    }
}
