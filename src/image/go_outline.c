#include "image/go_outline.h"

#include "image/cursor.h"

// Any other byte is an offset, which a size follows.
enum { TOO_FAR = 0xfb, MORE, CLOSE, OPEN, END };
enum { MAX_TOKENS = 256 };

struct go_outline go_outline_read(const struct image *image, uint64_t address)
{
    struct go_outline outline = {.is_whole = true};
    struct byte_cursor bytes = cursor_at(image, address);
    struct go_outlined *last = NULL;
    for (unsigned depth = 0, tokens = 0; tokens < MAX_TOKENS; tokens++) {
        unsigned token = (unsigned)cursor_unsigned(&bytes, 1);
        if (bytes.has_failed || (token == CLOSE && !depth))
            break;
        if (token == END || (token == MORE && !depth)) {
            outline.is_whole = token == END;
            return outline;
        }
        if (!depth && outline.count == GO_OUTLINE_PARTS)
            break;
        if (!depth) {
            last = &outline.parameters[outline.count++];
            *last = (struct go_outlined){.is_aggregate = token == OPEN, .is_whole = true};
        }
        if (token == OPEN || token == CLOSE) {
            depth = token == OPEN ? depth + 1 : depth - 1;
        } else if (token == MORE || token == TOO_FAR) {
            last->is_whole = false;
        } else {
            uint8_t size = (uint8_t)cursor_unsigned(&bytes, 1);
            if (!last->is_whole || last->count == GO_OUTLINE_PARTS)
                continue;
            last->start = last->count ? last->start : token;
            last->end = token + size;
            last->sizes[last->count++] = size;
        }
    }
    return (struct go_outline){0};
}
