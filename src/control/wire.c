#include "control/wire.h"

#include <string.h>

void wire_add(struct strbuf *message, enum wire_tag tag, const char *text)
{
    strbuf_add_char(message, (char)tag);
    strbuf_add_bytes(message, text, strlen(text) + 1);
}

bool wire_next(const struct strbuf *message, struct wire_field *field)
{
    const char *start = strbuf_text(message) + field->next;
    const char *end = memchr(start, 0, message->length - field->next);
    if (!end || end == start || *start == WIRE_END)
        return false;
    *field = (struct wire_field){(enum wire_tag) * start, start + 1,
                                 field->next + (size_t)(end - start) + 1};
    return true;
}

bool wire_is_whole(const struct strbuf *message)
{
    static const char ending[] = {0, WIRE_END, 0};
    return message->length >= sizeof ending - 1 &&
           (message->bytes[0] == WIRE_END ||
            (message->length >= sizeof ending &&
             memcmp(message->bytes + message->length - sizeof ending, ending, sizeof ending) == 0));
}
