#include "plan/matching.h"

#include "args/values.h"
#include "image/libraries.h"
#include "types/demangle.h"

void matching_list_inlined(struct values *values, struct inlined_names *names)
{
    size_t count;
    const struct inlined_function *const *functions =
        debug_info_list_inlined(values_debug_info(values), &count);
    for (size_t i = 0; i < count; i++)
        vec_push(names, (struct symbol){.name = functions[i]->name,
                                        .address = functions[i]->copies->entry.address,
                                        .type = STT_FUNC});
}

bool matching_has_inlined(const struct pattern *pattern, const struct searched_image *searched)
{
    struct pattern copy = *pattern;
    copy.takes_inlined = true;
    __attribute__((cleanup(matcher_fini))) struct matcher matcher = {0};
    matcher_add(&matcher, &copy);
    scoped_vec struct inlined_names names = {0};
    matching_list_inlined(searched->values, &names);
    scoped_vec struct matches matches = {0};
    if (names.count)
        matcher_find_with(&matcher, searched->image, searched->is_main, &names, &matches);
    vec_each (match, &matches)
        if (match->is_inlined)
            return true;
    return false;
}

void matching_preview(const struct image *program, const struct patterns *patterns,
                      struct patterns *found)
{
    scoped_free struct pattern *copies = xcalloc(patterns->count, sizeof *copies);
    __attribute__((cleanup(matcher_fini))) struct matcher matcher = {0};
    for (size_t i = 0; i < patterns->count; i++) {
        copies[i] = *patterns->items[i];
        copies[i].best = MATCH_NONE;
        copies[i].is_anchored = true;
        matcher_add(&matcher, &copies[i]);
    }
    scoped_libraries needed = {0};
    libraries_open_needed(program, &needed);
    vec_each (library, &needed) {
        scoped_vec struct matches matches = {0};
        matcher_find(&matcher, *library, false, &matches);
    }
    for (size_t i = 0; i < patterns->count; i++)
        if (copies[i].best != MATCH_NONE)
            vec_push(found, patterns->items[i]);
}

// So that `-f read` in a C++ program is libc's, and not every method of that name as well.
static void anchor_foreseen(struct rules *rules, struct image *image, struct matches *matches)
{
    scoped_vec struct patterns doubtful = {0}, foreseen = {0};
    vec_each (match, matches) {
        struct pattern *pattern = match->pattern;
        if (!match_is_suffix(match->rank) || pattern->object || pattern->was_previewed)
            continue;
        pattern->was_previewed = true;
        if (image_imports(image, pattern->name))
            vec_push(&foreseen, pattern);
        else
            vec_push(&doubtful, pattern);
    }
    if (doubtful.count && rules->program)
        matching_preview(rules->program, &doubtful, &foreseen);
    vec_each (pattern, &foreseen) {
        (*pattern)->is_anchored = true;
        (*pattern)->best = MATCH_NONE;
    }
    size_t kept = 0;
    vec_each (match, matches)
        if (match->pattern->best)
            matches->items[kept++] = *match;
        else
            match->pattern->passed_over = match->symbol->name;
    matches->count = kept;
}

void matching_find(struct rules *rules, struct matcher *matcher, struct image *image, bool is_main,
                   const struct inlined_names *inlined, struct matches *matches)
{
    matcher_find_with(matcher, image, is_main, inlined, matches);
    anchor_foreseen(rules, image, matches);
    vec_each (match, matches) {
        if (!match_is_suffix(match->rank))
            continue;
        scoped_arena arena = {0};
        full_names_add(&match->pattern->full_names, rules->store.arena,
                       demangle(&arena, match->symbol->name).name);
        rules->has_new_suffixes = true;
    }
}

void matching_list_suffixes(struct rules *rules, struct strings *sentences)
{
    enum { MOST_SENTENCES = 5 };
    const struct patterns *lists[] = {&rules->patterns, &rules->excludes.patterns};
    size_t count = 0;
    for (size_t i = 0; rules->has_new_suffixes && i < COUNT_OF(lists); i++) {
        vec_each (item, lists[i]) {
            struct pattern *pattern = *item;
            if (pattern->told_count != pattern->full_names.count && count++ < MOST_SENTENCES)
                vec_push(sentences, full_names_describe(&pattern->full_names, rules->store.arena,
                                                        pattern->text));
            pattern->told_count = pattern->full_names.count;
        }
    }
    rules->has_new_suffixes = false;
    if (count > MOST_SENTENCES)
        vec_push(sentences, arena_format(rules->store.arena, "%zu more names are taken as suffixes",
                                         count - MOST_SENTENCES));
}
