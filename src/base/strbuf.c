#include "base/strbuf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *strbuf_extend(struct strbuf *buffer, size_t length)
{
    size_t needed = buffer->length + length + 1;
    if (!buffer->bytes || needed > buffer->capacity) {
        buffer->capacity = needed < 32 ? 64 : needed * 2;
        buffer->bytes = xrealloc(buffer->bytes, buffer->capacity, 1);
    }
    char *added = buffer->bytes + buffer->length;
    buffer->length += length;
    added[length] = '\0';
    return added;
}

void strbuf_add_bytes(struct strbuf *buffer, const void *bytes, size_t length)
{
    char *added = strbuf_extend(buffer, length);
    if (length)
        memcpy(added, bytes, length);
}

void strbuf_add(struct strbuf *buffer, const char *text)
{
    strbuf_add_bytes(buffer, text, strlen(text));
}

void strbuf_add_char(struct strbuf *buffer, char character)
{
    *strbuf_extend(buffer, 1) = character;
}

void strbuf_vformat(struct strbuf *buffer, const char *format, va_list arguments)
{
    char first_try[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(first_try, sizeof first_try, format, arguments);
    if (length >= (int)sizeof first_try)
        vsnprintf(strbuf_extend(buffer, (size_t)length), (size_t)length + 1, format, again);
    else if (length > 0)
        strbuf_add_bytes(buffer, first_try, (size_t)length);
    va_end(again);
}

void strbuf_format(struct strbuf *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strbuf_vformat(buffer, format, arguments);
    va_end(arguments);
}

void strbuf_truncate(struct strbuf *buffer, size_t length)
{
    if (length < buffer->length) {
        buffer->length = length;
        buffer->bytes[length] = '\0';
    }
}

const char *strbuf_text(const struct strbuf *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

char *strbuf_take(struct strbuf *buffer)
{
    char *text = buffer->bytes ? buffer->bytes : xstrdup("");
    *buffer = (struct strbuf){0};
    return text;
}

void strbuf_fini(struct strbuf *buffer)
{
    free(buffer->bytes);
    *buffer = (struct strbuf){0};
}
