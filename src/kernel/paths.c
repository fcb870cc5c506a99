#include "kernel/paths.h"

#include "base/utf8.h"

#include <string.h>

// The kernel also copies the start of some buffers, which are no text.
static bool is_path(const char *name)
{
    static const char *const parts[] = {"name", "path", "file", "root", "put_old", "special"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

bool paths_add(struct path_tracepoint *tracepoint, struct tep_event *format,
               const struct tep_format_field *argument)
{
    scoped_free char *name = xformat("__%s_val", argument->name);
    const struct tep_format_field *copy = tep_find_field(format, name);
    if (!copy || !is_path(argument->name) || tracepoint->count == MOST_PATHS)
        return false;
    tracepoint->id = format->id;
    tracepoint->paths[tracepoint->count].pointer_offset = (size_t)argument->offset;
    tracepoint->paths[tracepoint->count++].copy_offset = (size_t)copy->offset;
    return true;
}

// The kernel ends a long path with dots of its own, and writes a dot for each byte that Latin-1
// does not print. That breaks some characters of UTF-8, so the path is cut before the first such.
static void take_text(struct path_copy *path, const char *text, size_t length)
{
    bool has_dots = length > strlen("...") && memcmp(text + length - 3, "...", 3) == 0;
    size_t kept = 0, whole = has_dots ? length - strlen("...") : length;
    uint32_t code;
    for (size_t step; kept < whole; kept += step) {
        step = utf8_decode(text + kept, whole - kept, &code);
        if (!step || kept + step > MOST_PATH_BYTES)
            break;
    }
    memcpy(path->text, text, kept);
    path->state = kept < length ? VALUE_CUT : VALUE_OK;
}

struct path_copies *paths_read(const struct path_tracepoint *tracepoint, const uint8_t *raw,
                               size_t size)
{
    struct path_copies *copies = xcalloc(1, sizeof *copies);
    copies->number = tracepoint->number;
    for (; copies->count < tracepoint->count; copies->count++) {
        struct path_copy *path = &copies->paths[copies->count];
        size_t pointer_offset = tracepoint->paths[copies->count].pointer_offset;
        size_t copy_offset = tracepoint->paths[copies->count].copy_offset;
        struct {
            uint16_t offset, size;
        } place;
        if (pointer_offset + sizeof path->remote_addr > size || copy_offset + sizeof place > size)
            break;
        memcpy(&path->remote_addr, raw + pointer_offset, sizeof path->remote_addr);
        memcpy(&place, raw + copy_offset, sizeof place);
        const char *text = (const char *)raw + place.offset;
        if (place.size && (size_t)place.offset + place.size <= size)
            take_text(path, text, strnlen(text, place.size));
        else
            path->state = VALUE_UNAVAILABLE;
    }
    return copies;
}
