// The Go runtime needs the name and bounds of each function, so they survive stripping, in the
// table that it calls pclntab. This reads the layout of Go 1.18 and later.
#include "image/cursor.h"
#include "image/internal.h"

static const uint32_t magic_go_1_18 = 0xfffffff0, magic_go_1_20 = 0xfffffff1;

struct header {
    uint64_t count, code, names, functions;
};

// All zero if there is no table that this code knows.
static struct header read_header(const struct image *image)
{
    const struct region *region = image_find_region(image, ".gopclntab");
    if (!region)
        region = image_find_region(image, ".data.rel.ro.gopclntab");
    const struct region *text = image_find_region(image, ".text");
    if (!region || !text)
        return (struct header){0};

    struct cursor bytes = cursor_at(image, region->address);
    uint64_t magic = cursor_unsigned(&bytes, 4);
    cursor_skip(&bytes, 4); // the sizes of an instruction and a pointer
    struct header header = {.count = cursor_unsigned(&bytes, 8)};
    cursor_skip(&bytes, 8); // the number of files
    header.code = cursor_unsigned(&bytes, 8);
    header.names = region->address + cursor_unsigned(&bytes, 8);
    cursor_skip(&bytes, 3 * sizeof(uint64_t)); // the tables of units, files and lines
    header.functions = region->address + cursor_unsigned(&bytes, 8);
    if (!header.code) // left to a relocation
        header.code = text->address;
    bool is_known = !bytes.has_failed && (magic == magic_go_1_18 || magic == magic_go_1_20);
    return is_known ? header : (struct header){0};
}

void go_table_read(struct image *image, struct symbol_table *table)
{
    struct header header = read_header(image);
    struct cursor rows = cursor_at(image, header.functions);
    uint64_t start = cursor_unsigned(&rows, 4);
    for (uint64_t i = 0; i < header.count; i++) {
        struct cursor details = cursor_at(image, header.functions + cursor_unsigned(&rows, 4) + 4);
        struct cursor name = cursor_at(image, header.names + cursor_unsigned(&details, 4));
        uint64_t end = cursor_unsigned(&rows, 4);
        struct symbol symbol = {.name = cursor_text(&name),
                                .address = header.code + start,
                                .size = end - start,
                                .type = STT_FUNC,
                                .binding = STB_GLOBAL};
        if (rows.has_failed || details.has_failed || name.has_failed || end < start)
            return;
        vec_push(table, symbol);
        start = end;
    }
}
