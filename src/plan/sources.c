#include "plan/sources.h"

#include <fnmatch.h>
#include <string.h>

bool sources_glob_matches(const char *path, const void *context)
{
    const char *glob = context;
    if (!strchr(glob, '/'))
        return fnmatch(glob, basename(path), 0) == 0;
    while (strncmp(glob, "./", strlen("./")) == 0 || strncmp(glob, "../", strlen("../")) == 0)
        glob = strchr(glob, '/') + 1;
    scoped_free char *whole =
        xformat("%s%s", glob, !*glob || glob[strlen(glob) - 1] == '/' ? "*" : "");
    for (const char *end = path; end; end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL)
        if (fnmatch(whole, end, 0) == 0)
            return true;
    return false;
}

bool sources_cover(const struct rule *rule, const struct image *image, bool is_main)
{
    return rule->source && pattern_covers(rule->place, image, is_main) &&
           (is_main || rule->place->object || !rule->is_source_of_program ||
            image_has_own_dwarf(image));
}

void sources_find(const struct rules *rules, struct image *image, bool is_main,
                  struct debug_info *info, struct matches *matches)
{
    vec_each (item, &rules->all) {
        struct rule *rule = *item;
        if (!sources_cover(rule, image, is_main))
            continue;
        scoped_vec struct addresses entries = {0};
        bool is_known =
            debug_info_find_in_source(info, sources_glob_matches, rule->source, &entries);
        rule->is_source_of_program |= is_main && is_known;
        if (entries.count)
            rule->place->best = MATCH_GLOB;
        else if (is_known)
            rule->place->why_unmatched = "no function of that file has code of its own; --inlined "
                                         "reaches those that were inlined";
        vec_each (entry, &entries)
            vec_push(matches,
                     (struct match){.address = *entry, .pattern = rule->place, .rank = MATCH_GLOB});
    }
}
