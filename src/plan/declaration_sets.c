#include "plan/declaration_sets.h"

#include <string.h>

static struct error *add_set(struct declaration_sets *sets,
                             const struct declaration_sources *sources)
{
    struct declarations *declarations;
    TRY(declarations_read(sources, &declarations));
    vec_push(&sets->all, declarations);
    return NULL;
}

struct error *declaration_sets_read(struct declaration_sets *sets,
                                    const struct declaration_sources *sources)
{
    sets->common_sources = sources;
    TRY(add_set(sets, sources));
    declarations_list_unused(sets->all.items[0], &sets->common_prototypes);
    return NULL;
}

static bool has_text(const struct strings *list, const char *wanted)
{
    vec_each (text, list)
        if (strcmp(*text, wanted) == 0)
            return true;
    return false;
}

static struct strings join(const struct strings *first, const struct strings *second)
{
    struct strings both = {0};
    vec_each (text, first)
        vec_push(&both, *text);
    vec_each (text, second)
        if (!has_text(first, *text))
            vec_push(&both, *text);
    return both;
}

// Empty if there are no sources.
static void make_key(const struct declaration_sources *sources, struct strbuf *key)
{
    const struct strings *lists[] = {&sources->headers, &sources->prototypes,
                                     &sources->include_dirs, &sources->definitions};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vec_each (text, lists[i])
            strbuf_format(key, "%zu %zu %s", i, strlen(*text), *text);
}

struct error *declaration_sets_get(struct declaration_sets *sets, const struct selector *selector,
                                   struct declarations **declarations)
{
    static const struct declaration_sources none;
    const struct declaration_sources *own = selector ? &selector->declarations : &none;
    scoped_strbuf key = {0};
    make_key(own, &key);
    *declarations = key.length ? map_get_text(&sets->by_sources, key.bytes) : sets->all.items[0];
    if (*declarations)
        return NULL;
    // The selector's own sources win: as the first prototype, the first -I and the last -D.
    const struct declaration_sources *common = sets->common_sources;
    __attribute__((cleanup(declaration_sources_fini))) struct declaration_sources both = {
        .headers = join(&common->headers, &own->headers),
        .prototypes = join(&own->prototypes, &common->prototypes),
        .include_dirs = join(&own->include_dirs, &common->include_dirs),
        .definitions = join(&common->definitions, &own->definitions),
    };
    TRY(add_set(sets, &both));
    *declarations = *vec_last(&sets->all);
    map_put_text(&sets->by_sources, key.bytes, *declarations);
    return NULL;
}

static bool is_unused_by_all(const struct declaration_sets *sets, const char *name)
{
    vec_each (set, &sets->all) {
        scoped_vec struct strings unused = {0};
        declarations_list_unused(*set, &unused);
        if (!has_text(&unused, name))
            return false;
    }
    return true;
}

void declaration_sets_list_unused(const struct declaration_sets *sets, struct strings *names)
{
    vec_each (set, &sets->all) {
        scoped_vec struct strings unused = {0};
        declarations_list_unused(*set, &unused);
        vec_each (name, &unused)
            if (!has_text(names, *name) &&
                (!has_text(&sets->common_prototypes, *name) || is_unused_by_all(sets, *name)))
                vec_push(names, *name);
    }
}

void declaration_sets_fini(struct declaration_sets *sets)
{
    vec_each (set, &sets->all)
        declarations_free(*set);
    vec_fini(&sets->all);
    vec_fini(&sets->common_prototypes);
    map_fini(&sets->by_sources);
}
