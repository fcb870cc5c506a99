#include "plan/event_names.h"

#include "base/strbuf.h"

#include <inttypes.h>
#include <string.h>

static const char entry_suffix[] = "_entry", return_suffix[] = "_return";

void event_names_fini(struct event_names *names)
{
    map_fini(&names->taken);
}

static void make_stem(const char *wanted, const struct subject *subject, unsigned attempt,
                      struct strbuf *stem)
{
    enum { ROOM = MAX_EVENT_NAME_BYTES - (sizeof return_suffix - 1), HASH_BYTES = 17 };
    strbuf_truncate(stem, 0);
    strbuf_add(stem, wanted);
    if (attempt)
        strbuf_format(stem, "@%s+0x%" PRIx64, subject->object, subject->address);
    if (attempt > 1)
        strbuf_format(stem, "#%u", attempt);
    for (char *at = stem->bytes; *at; at++)
        if (*at == '"' || *at == '\\' || (unsigned char)*at < ' ' || *at == 0x7f)
            *at = '_';
    if (stem->length <= ROOM)
        return;
    uint64_t hash = map_hash(stem->bytes, stem->length);
    size_t length = ROOM - HASH_BYTES;
    while (length && (stem->bytes[length] & 0xc0) == 0x80) // inside a UTF-8 character
        length--;
    strbuf_truncate(stem, length);
    strbuf_format(stem, "#%016" PRIx64, hash);
}

static void claim(struct event_names *names, struct arena *arena, const char *wanted,
                  const struct subject *subject, const char *const *suffixes, size_t count,
                  const char **results)
{
    scoped_strbuf name = {0};
    size_t free_count = 0;
    for (unsigned attempt = 0; free_count < count; attempt++) {
        make_stem(wanted, subject, attempt, &name);
        size_t length = name.length;
        for (free_count = 0; free_count < count; free_count++) {
            strbuf_truncate(&name, length);
            strbuf_add(&name, suffixes[free_count]);
            if (map_get_text(&names->taken, name.bytes))
                break;
            results[free_count] = arena_strdup(arena, name.bytes);
        }
    }
    for (size_t i = 0; i < count; i++)
        map_put_text(&names->taken, results[i], names);
}

const char *event_names_claim(struct event_names *names, struct arena *arena, const char *wanted,
                              const struct subject *subject)
{
    const char *name;
    claim(names, arena, wanted, subject, (const char *[]){""}, 1, &name);
    return name;
}

void event_names_claim_pair(struct event_names *names, struct arena *arena, const char *wanted,
                            const struct subject *subject, const char **entry, const char **exit)
{
    const char *pair[2];
    claim(names, arena, wanted, subject, (const char *[]){entry_suffix, return_suffix}, 2, pair);
    *entry = pair[0];
    *exit = pair[1];
}
