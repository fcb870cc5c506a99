#include "image/go_table.h"

#include "image/cursor.h"
#include "image/go_pointers.h"

#include <string.h>

static const uint32_t magic_go_1_16 = 0xfffffffa, magic_go_1_18 = 0xfffffff0,
                      magic_go_1_20 = 0xfffffff1;

enum { WORD = sizeof(uint64_t), MAX_HEADERS_TRIED = 8 };

// Words of the runtime's `moduledata`, which starts with the address of the table.
enum { MODULE_NAMES = 1, MODULE_FIRST_FUNCTION = 20, MODULE_WORDS };

static bool is_header(const uint8_t *bytes)
{
    uint32_t magic;
    memcpy(&magic, bytes, sizeof magic);
    return (magic == magic_go_1_16 || magic == magic_go_1_18 || magic == magic_go_1_20) &&
           !bytes[4] && !bytes[5] && bytes[7] == WORD;
}

// Only the module says reliably where Go's code starts: a C linker puts other code before it.
static bool find_code(struct go_table *table, uint64_t header)
{
    uint64_t module[MODULE_WORDS];
    scoped_vec struct addresses places = {0};
    go_pointers_find(table->image, header, &places);
    vec_each (place, &places) {
        if (!go_pointers_read(table->image, *place, MODULE_WORDS, module) ||
            module[MODULE_NAMES] != table->names)
            continue;
        struct byte_cursor rows = cursor_at(table->image, table->rows);
        table->code = module[MODULE_FIRST_FUNCTION] - cursor_unsigned(&rows, table->row_width);
        return true;
    }
    return false;
}

static struct go_table read_header(const struct image *image, uint64_t address)
{
    struct byte_cursor bytes = cursor_at(image, address);
    uint64_t magic = cursor_unsigned(&bytes, 4);
    bool has_wide_rows = magic == magic_go_1_16;
    cursor_skip(&bytes, 4); // the sizes of an instruction and a pointer
    struct go_table table = {.image = image,
                             .count = cursor_unsigned(&bytes, WORD),
                             .row_width = has_wide_rows ? 8 : 4,
                             .has_start_lines = magic == magic_go_1_20};
    cursor_skip(&bytes, WORD); // the number of files
    if (!has_wide_rows)
        table.code = cursor_unsigned(&bytes, WORD); // 0 if left to a relocation, and from Go 1.26
    table.names = address + cursor_unsigned(&bytes, WORD);
    table.units = address + cursor_unsigned(&bytes, WORD);
    table.files = address + cursor_unsigned(&bytes, WORD);
    table.values = address + cursor_unsigned(&bytes, WORD);
    table.rows = address + cursor_unsigned(&bytes, WORD);
    bool is_whole = !bytes.has_failed && table.count < UINT32_MAX &&
                    image_bytes(image, table.rows, (2 * table.count + 1) * table.row_width);
    return is_whole && (table.code || find_code(&table, address)) ? table : (struct go_table){0};
}

struct go_table go_table_open(const struct image *image)
{
    // A C linker merges the second into the third.
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    const struct region *region = NULL;
    for (size_t i = 0; !region && i < COUNT_OF(homes); i++)
        region = image_find_region(image, homes[i]);
    struct go_table table = {0};
    for (uint64_t at = 0, tried = 0;
         region && at + WORD <= region->size && !table.count && tried < MAX_HEADERS_TRIED;
         at += WORD) {
        if (is_header(region->bytes + at)) {
            table = read_header(image, region->address + at);
            table.end = region->address + region->size;
            tried++;
        }
    }
    return table;
}

bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *function)
{
    if (index >= table->count)
        return false;
    size_t width = table->row_width;
    struct byte_cursor row = cursor_at(table->image, table->rows + 2 * index * width);
    uint64_t start = cursor_unsigned(&row, width);
    struct byte_cursor details =
        cursor_at(table->image, table->rows + cursor_unsigned(&row, width) + width);
    uint64_t end = cursor_unsigned(&row, width);
    struct byte_cursor name = cursor_at(table->image, table->names + cursor_unsigned(&details, 4));
    *function = (struct go_function){cursor_text(&name), table->code + start, end - start};
    return !row.has_failed && !details.has_failed && !name.has_failed && start <= end && end;
}

bool go_table_find(const struct go_table *table, const char *name, uint64_t *index,
                   struct go_function *function)
{
    while (go_table_function(table, (*index)++, function))
        if (strcmp(function->name, name) == 0)
            return true;
    return false;
}

// Leaves `row` after the start of the function, which it returns.
static uint64_t read_start(const struct go_table *table, uint64_t index, struct byte_cursor *row)
{
    *row = cursor_at(table->image, table->rows + 2 * index * table->row_width);
    return table->code + cursor_unsigned(row, table->row_width);
}

// A list gives a value for each byte of a function, as pairs of a change and a length.
static int64_t read_value(const struct go_table *table, uint64_t list, uint64_t offset)
{
    struct byte_cursor pairs = cursor_at(table->image, table->values + list);
    int64_t value = -1;
    for (uint64_t end = 0; list && end <= offset && !pairs.has_failed;) {
        uint32_t change = (uint32_t)cursor_uleb128(&pairs);
        if (!change && end)
            break;
        value += change & 1 ? ~(int64_t)(change >> 1) : change >> 1;
        end += (uint32_t)cursor_uleb128(&pairs);
    }
    return value;
}

// Numbers of 4 bytes that follow a function's start in its details.
enum { DETAIL_ARGUMENTS = 1, DETAIL_FILES = 4, DETAIL_LINES, DETAIL_LIST_COUNT, DETAIL_UNIT };
enum { FLAG_ASSEMBLY = 4 };

struct details {
    uint64_t offset; // of the address that was asked for, in its function
    uint32_t numbers[DETAIL_UNIT + 1];
    uint64_t flags, data_count;
    struct byte_cursor lists; // which the offsets of its data follow
};

uint16_t go_table_flags_at(const struct go_table *table)
{
    // After the numbers come its first line and its kind.
    return (uint16_t)(table->row_width + 4 * (DETAIL_UNIT + 1 + table->has_start_lines) + 1);
}

static bool find_details(const struct go_table *table, uint64_t address, struct details *details)
{
    if (!table->count)
        return false;
    struct byte_cursor row;
    uint64_t low = 0, high = table->count + 1; // the last row has only the end of the code
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(read_start(table, middle, &row) <= address ? &low : &high) = middle;
    }
    uint64_t start = read_start(table, low, &row);
    if (address < start || low == table->count)
        return false;

    uint64_t first = table->rows + cursor_unsigned(&row, table->row_width);
    struct byte_cursor numbers = cursor_at(table->image, first + table->row_width);
    for (size_t i = 0; i < COUNT_OF(details->numbers); i++)
        details->numbers[i] = (uint32_t)cursor_unsigned(&numbers, 4);
    details->offset = address - start;
    details->lists = cursor_at(table->image, first + go_table_flags_at(table));
    details->flags = cursor_unsigned(&details->lists, 1);
    cursor_skip(&details->lists, 1);
    details->data_count = cursor_unsigned(&details->lists, 1);
    return true;
}

enum go_point go_table_point(const struct go_table *table, uint64_t address)
{
    enum { LIST_SAFETY = 0, LIST_INLINING = 2, VALUE_UNSAFE = -2 };
    struct details details;
    if (!find_details(table, address, &details))
        return table->count ? GO_POINT_UNSAFE : GO_POINT_UNSURE;
    uint64_t lists[LIST_INLINING + 1] = {0};
    for (size_t i = 0; i < details.numbers[DETAIL_LIST_COUNT] && i < COUNT_OF(lists); i++)
        lists[i] = cursor_unsigned(&details.lists, 4);
    if (details.flags & FLAG_ASSEMBLY ||
        read_value(table, lists[LIST_SAFETY], details.offset) == VALUE_UNSAFE)
        return GO_POINT_UNSAFE;
    return details.lists.has_failed || read_value(table, lists[LIST_INLINING], details.offset) >= 0
               ? GO_POINT_UNSURE
               : GO_POINT_SAFE;
}

bool go_table_arguments(const struct go_table *table, uint64_t address,
                        struct go_arguments *arguments)
{
    enum { DATA_OUTLINE = 5 };
    struct details details;
    if (!find_details(table, address, &details))
        return false;
    cursor_skip(&details.lists, 4 * ((uint64_t)details.numbers[DETAIL_LIST_COUNT] + DATA_OUTLINE));
    uint32_t outline = (uint32_t)cursor_unsigned(&details.lists, 4);
    *arguments = (struct go_arguments){
        .size = details.numbers[DETAIL_ARGUMENTS],
        .is_assembly = details.flags & FLAG_ASSEMBLY,
        .has_outline = table->row_width == 4 && details.data_count > DATA_OUTLINE &&
                       outline != UINT32_MAX && !details.lists.has_failed,
        .outline = outline,
    };
    return true;
}

const char *go_table_line(const struct go_table *table, uint64_t address, int *line)
{
    struct details details;
    if (!find_details(table, address, &details))
        return NULL;
    int64_t file = read_value(table, details.numbers[DETAIL_FILES], details.offset);
    *line = (int)read_value(table, details.numbers[DETAIL_LINES], details.offset);
    struct byte_cursor unit =
        cursor_at(table->image, table->units + 4 * (details.numbers[DETAIL_UNIT] + (uint64_t)file));
    struct byte_cursor name = cursor_at(table->image, table->files + cursor_unsigned(&unit, 4));
    const char *path = cursor_text(&name);
    return file < 0 || *line <= 0 || unit.has_failed || name.has_failed ? NULL : path;
}
