#include "match/full_names.h"

#include "base/strbuf.h"

#include <string.h>

void full_names_add(struct full_names *names, struct arena *arena, const char *name)
{
    for (unsigned i = 0; i < names->count; i++)
        if (i == MOST_FULL_NAMES || strcmp(names->items[i], name) == 0)
            return;
    if (names->count < MOST_FULL_NAMES)
        names->items[names->count] = arena_strdup(arena, name);
    names->count++;
}

const char *full_names_describe(const struct full_names *names, struct arena *arena,
                                const char *pattern)
{
    scoped_strbuf list = {0};
    for (unsigned i = 0; i < names->count; i++)
        strbuf_format(&list, "%s%s",
                      !i                      ? ""
                      : i + 1 == names->count ? " and "
                                              : ", ",
                      i < MOST_FULL_NAMES ? names->items[i] : "more");
    return arena_format(arena, "'%s' matches no name in full, so it is taken as a suffix: %s",
                        pattern, strbuf_text(&list));
}
