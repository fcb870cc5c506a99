#include "views/protobuf.h"

#include <string.h>

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_DELIMITED = 2, MAX_VARINT_BYTES = 10 };

static size_t encode_varint(char *bytes, uint64_t number)
{
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (char)(number | 0x80);
    bytes[size++] = (char)number;
    return size;
}

static void add_tagged(struct strbuf *out, unsigned field, unsigned wire, uint64_t number)
{
    char bytes[2 * MAX_VARINT_BYTES];
    size_t size = encode_varint(bytes, field << 3 | wire);
    if (wire != WIRE_FIXED64)
        size += encode_varint(bytes + size, number);
    strbuf_add_bytes(out, bytes, size);
}

void protobuf_add_number(struct strbuf *out, unsigned field, uint64_t number)
{
    add_tagged(out, field, WIRE_VARINT, number);
}

void protobuf_add_double(struct strbuf *out, unsigned field, double number)
{
    add_tagged(out, field, WIRE_FIXED64, 0);
    strbuf_add_bytes(out, &number, sizeof number);
}

// One byte is kept for the length, which is enough for most.
size_t protobuf_begin(struct strbuf *out, unsigned field)
{
    add_tagged(out, field, WIRE_DELIMITED, 0);
    return out->length;
}

void protobuf_end(struct strbuf *out, size_t begun)
{
    char bytes[MAX_VARINT_BYTES];
    size_t length = out->length - begun, size = encode_varint(bytes, length);
    if (size > 1) {
        strbuf_extend(out, size - 1);
        memmove(out->bytes + begun + size - 1, out->bytes + begun, length);
    }
    memcpy(out->bytes + begun - 1, bytes, size);
}
