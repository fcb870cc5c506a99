#include "match/sdt_pattern.h"

#include "base/strbuf.h"

#include <fnmatch.h>
#include <string.h>

bool sdt_pattern_parse(struct arena *arena, const char *text, struct sdt_pattern *pattern)
{
    const char *last = strrchr(text, ':');
    const char *object_end = last ? memrchr(text, ':', (size_t)(last - text)) : NULL;
    const char *provider = object_end ? object_end + 1 : text;
    if (!*text || (last && (!last[1] || last == provider)))
        return false;
    *pattern = (struct sdt_pattern){
        .object_end = object_end,
        .provider = last ? arena_strndup(arena, provider, (size_t)(last - provider)) : "*",
        .name = last ? last + 1 : text};
    return true;
}

bool sdt_pattern_matches(const struct sdt_pattern *pattern, const char *provider, const char *name)
{
    // DTrace and PostgreSQL's manual write query__start as query-start.
    scoped_strbuf undashed = {0};
    for (const char *at = pattern->name; *at; at++) {
        if (*at == '-' && !strchr(pattern->name, '['))
            strbuf_add(&undashed, "__");
        else
            strbuf_add_char(&undashed, *at);
    }
    return fnmatch(pattern->provider, provider, 0) == 0 &&
           (fnmatch(pattern->name, name, 0) == 0 || fnmatch(strbuf_text(&undashed), name, 0) == 0);
}
