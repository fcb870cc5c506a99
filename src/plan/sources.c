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

// lld describes a function that it has folded into another as discarded, but keeps its symbol.
static void add_folded(struct rule *rule, struct image *image, struct debug_info *info,
                       const struct addresses *entries, struct matches *matches)
{
    scoped_vec struct strings names = {0};
    debug_info_list_discarded(info, sources_glob_matches, rule->source, &names);
    scoped_map wanted = {0};
    vec_each (name, &names)
        map_put_text(&wanted, *name, rule);
    scoped_map known = {0};
    vec_each (entry, entries)
        map_put(&known, *entry, rule);
    size_t count;
    const struct function *function = image_functions(image, &count);
    for (; wanted.count && count--; function++) {
        if (function->symbol_count < 2 || map_get(&known, function->address))
            continue;
        for (uint32_t i = 0; i < function->symbol_count; i++)
            if (map_get_text(&wanted, function->symbols[i]->name))
                vec_push(matches, (struct match){.address = function->address,
                                                 .pattern = rule->place,
                                                 .symbol = function->symbols[i],
                                                 .rank = MATCH_GLOB});
    }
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
        size_t earlier = matches->count;
        if (is_known && image_facts(image)->linker_may_fold)
            add_folded(rule, image, info, &entries, matches);
        if (entries.count || matches->count > earlier)
            rule->place->best = MATCH_GLOB;
        else if (is_known)
            rule->place->why_unmatched = "no function of that file has code of its own; --inlined "
                                         "reaches those that were inlined";
        vec_each (entry, &entries)
            vec_push(matches,
                     (struct match){.address = *entry, .pattern = rule->place, .rank = MATCH_GLOB});
    }
}
