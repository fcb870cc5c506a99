// Reads numbers from bytes that may be cut or corrupt. A read beyond the end gives 0 and sets
// `has_failed`, so a caller checks once, after its last read.
#pragma once

#include "image/image.h"

struct byte_cursor {
    const uint8_t *at, *end;
    uint64_t address; // of `at`
    bool has_failed;
};

// From `address` to the end of its segment.
struct byte_cursor cursor_at(const struct image *image, uint64_t address);

void cursor_skip(struct byte_cursor *cursor, uint64_t size);
uint64_t cursor_unsigned(struct byte_cursor *cursor, size_t size);
int64_t cursor_signed(struct byte_cursor *cursor, size_t size);
uint64_t cursor_uleb128(struct byte_cursor *cursor);
// A value in a DW_EH_PE_ encoding. An indirect one is not followed.
uint64_t cursor_encoded(struct byte_cursor *cursor, uint8_t encoding);
// Text that ends in a NUL; "" on failure.
const char *cursor_text(struct byte_cursor *cursor);
