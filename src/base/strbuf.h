// A growing run of bytes that always ends in a NUL beyond `length`. A zeroed one is empty.
#pragma once

#include "base/memory.h"

#include <stdarg.h>
#include <stdint.h>

struct strbuf {
    char *bytes; // NULL until something is added; strbuf_text() hides that
    size_t length, capacity;
};

void strbuf_add(struct strbuf *buffer, const char *text);
void strbuf_add_char(struct strbuf *buffer, char character);
void strbuf_add_bytes(struct strbuf *buffer, const void *bytes, size_t length);
PRINTF_LIKE(2) void strbuf_format(struct strbuf *buffer, const char *format, ...);
__attribute__((format(printf, 2, 0))) void strbuf_vformat(struct strbuf *buffer, const char *format,
                                                          va_list arguments);

// Lengthens the buffer by `length` unset bytes, and returns them.
NEVER_NULL char *strbuf_extend(struct strbuf *buffer, size_t length);
void strbuf_truncate(struct strbuf *buffer, size_t length);

NEVER_NULL const char *strbuf_text(const struct strbuf *buffer);
// Gives the text to the caller, and leaves the buffer empty.
NEVER_NULL char *strbuf_take(struct strbuf *buffer);
void strbuf_fini(struct strbuf *buffer);

#define scoped_strbuf __attribute__((cleanup(strbuf_fini))) struct strbuf

// The ending of an English plural.
static inline const char *plural_s(uint64_t count)
{
    return count == 1 ? "" : "s";
}
