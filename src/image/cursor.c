#include "image/cursor.h"

#include <dwarf.h>
#include <string.h>

struct byte_cursor cursor_at(const struct image *image, uint64_t address)
{
    size_t size = 0;
    const uint8_t *bytes = image_bytes_from(image, address, &size);
    if (!bytes)
        return (struct byte_cursor){.has_failed = true};
    return (struct byte_cursor){.at = bytes, .end = bytes + size, .address = address};
}

void cursor_skip(struct byte_cursor *cursor, uint64_t size)
{
    if (cursor->has_failed || size > (size_t)(cursor->end - cursor->at)) {
        cursor->has_failed = true;
        return;
    }
    cursor->at += size;
    cursor->address += size;
}

uint64_t cursor_unsigned(struct byte_cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor->at;
    cursor_skip(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; i < size && !cursor->has_failed; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

static uint64_t extend_sign(uint64_t value, size_t bits)
{
    uint64_t sign = bits && bits < 64 ? 1ULL << (bits - 1) : 0;
    return (value ^ sign) - sign;
}

int64_t cursor_signed(struct byte_cursor *cursor, size_t size)
{
    return (int64_t)extend_sign(cursor_unsigned(cursor, size), 8 * size);
}

static uint64_t read_leb128(struct byte_cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (size_t bits = 0; bits < 64; bits += 7) {
        uint64_t byte = cursor_unsigned(cursor, 1);
        value |= (byte & 0x7f) << bits;
        if (byte < 0x80)
            return is_signed ? extend_sign(value, bits + 7) : value;
    }
    cursor->has_failed = true;
    return 0;
}

uint64_t cursor_uleb128(struct byte_cursor *cursor)
{
    return read_leb128(cursor, false);
}

uint64_t cursor_encoded(struct byte_cursor *cursor, uint8_t encoding)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    uint64_t start = cursor->address, value = 0;
    unsigned format = encoding & 0x07, base = encoding & 0x70;
    bool is_signed = encoding & DW_EH_PE_signed;

    if (format == DW_EH_PE_uleb128)
        value = read_leb128(cursor, is_signed);
    else if (!sizes[format])
        cursor->has_failed = true;
    else if (is_signed)
        value = (uint64_t)cursor_signed(cursor, sizes[format]);
    else
        value = cursor_unsigned(cursor, sizes[format]);

    if (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel)
        cursor->has_failed = true;
    return value && base == DW_EH_PE_pcrel ? start + value : value;
}

const char *cursor_text(struct byte_cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    if (!cursor->has_failed)
        cursor_skip(cursor, strnlen(text, (size_t)(cursor->end - cursor->at)) + 1);
    return cursor->has_failed ? "" : text;
}
