#include "match/matcher.h"

#include "image/address.h"
#include "match/needle.h"
#include "match/normalize.h"
#include "match/version.h"
#include "types/rust_names.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

// With more words than this to look for, demangling every symbol is the cheaper test.
enum { MAX_NEEDLES = 24 };

struct key {
    struct pattern *pattern;
    bool is_for_c; // the pattern's parameter list was cut off, so it fits only C symbols
    const struct key *next;
};

struct glob {
    struct pattern *pattern;
    const char *needle;
    bool has_parameters;
};

struct pattern_search {
    const struct matcher *matcher;
    struct image *image; // NULL if a subject is searched
    bool is_main;
    const char *object;      // of the subject, or NULL
    const char *shown;       // the subject's name
    struct debug_info *info; // of the image, once it is needed
    struct matches *matches;
    vec(struct glob) globs;
    struct strings needles;
    bool demangles_all;
    struct arena arena;
    struct strbuf text, plain;
    const struct symbol *symbol;
    bool is_inlined; // that symbol
};

static bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static void add_key(struct matcher *matcher, const char *text, size_t length, struct key key)
{
    matcher->initials[length ? (uint8_t)*text : 0] = true;
    key.next = map_get_bytes(&matcher->keys, text, length);
    map_put_bytes(&matcher->keys, text, length, arena_copy(&matcher->arena, &key, 1, sizeof key));
}

void matcher_add(struct matcher *matcher, struct pattern *pattern)
{
    vec_push(&matcher->patterns, pattern);
    if (!pattern->name)
        return;
    add_key(matcher, pattern->name, strlen(pattern->name), (struct key){.pattern = pattern});
    matcher->has_type_arguments |= strchr(pattern->name, '<') != NULL;
    scoped_strbuf text = {0};
    normalize_canonical(pattern->name, &text);
    const char *canonical = strbuf_text(&text);
    if (strcmp(canonical, pattern->name) != 0)
        add_key(matcher, canonical, text.length, (struct key){.pattern = pattern});
    if (!strchr(pattern->name, '('))
        return;
    matcher->has_parameter_lists = true;
    const char *parameters = normalize_find_parameters(canonical);
    if (parameters && !strstr(parameters, "[clone"))
        add_key(matcher, canonical, (size_t)(parameters - canonical),
                (struct key){.pattern = pattern, .is_for_c = true});
}

void matcher_fini(struct matcher *matcher)
{
    vec_fini(&matcher->patterns);
    map_fini(&matcher->keys);
    arena_fini(&matcher->arena);
}

static void want_demangled(struct pattern_search *search, const char *needle)
{
    if (needle && search->needles.count < MAX_NEEDLES)
        vec_push(&search->needles, needle);
    else
        search->demangles_all = true;
}

static bool covers(const struct pattern_search *search, const struct pattern *pattern)
{
    if (search->image)
        return pattern_covers(pattern, search->image, search->is_main);
    return !pattern->object ||
           (search->object && pattern_object_matches_name(pattern->object, search->object));
}

static void add_match(struct pattern_search *search, struct pattern *pattern, enum match_rank rank,
                      bool is_spelled_out)
{
    const struct symbol *symbol = search->symbol;
    if (search->is_inlined && !pattern->takes_inlined)
        return;
    if (search->image && !version_fits(pattern, rank == MATCH_GLOB, search->image, symbol)) {
        // A list may have been made for another release of the library.
        if (!pattern->origin || rank != MATCH_EXACT)
            return;
        rank = MATCH_LOOSE;
    }
    if (search->image && !matcher_is_code(search->image, symbol)) {
        pattern->names_data |= rank == MATCH_EXACT;
        return;
    }
    pattern->best = rank > pattern->best ? rank : pattern->best;
    vec_push(search->matches, (struct match){symbol->address, pattern, symbol, rank, is_spelled_out,
                                             search->is_inlined});
}

enum form { FORM_WHOLE, FORM_C_NAME, FORM_NAME, FORM_LOOSE };

static void look_up(struct pattern_search *search, const char *text, size_t length, enum form form)
{
    const struct key *key = map_get_bytes(&search->matcher->keys, text, length);
    for (; key; key = key->next) {
        if ((key->is_for_c && form != FORM_C_NAME) || !covers(search, key->pattern))
            continue;
        bool is_loose = key->is_for_c || form == FORM_LOOSE;
        add_match(search, key->pattern, is_loose ? MATCH_LOOSE : MATCH_EXACT, form == FORM_WHOLE);
    }
}

// `text` is a qualified name, which is also tried without its first scope, its first two, and so
// on.
static void look_up_qualified(struct pattern_search *search, const char *text, size_t length,
                              enum form form)
{
    look_up(search, text, length, form);
    // A thunk or a guard is named after a function that it is not.
    if (strncmp(search->symbol->name, "_ZT", 3) == 0 ||
        strncmp(search->symbol->name, "_ZG", 3) == 0)
        return;
    const char *end = text + length;
    while ((text = normalize_skip_scope(text)) && text < end) {
        const struct key *key = map_get_bytes(&search->matcher->keys, text, (size_t)(end - text));
        for (; key; key = key->next)
            if (!key->is_for_c && !key->pattern->is_anchored && covers(search, key->pattern))
                add_match(search, key->pattern,
                          form == FORM_LOOSE ? MATCH_LOOSE_SUFFIX : MATCH_SUFFIX, false);
    }
}

static const char *respell(struct strbuf *text, void (*spell)(const char *, struct strbuf *),
                           const char *name)
{
    strbuf_truncate(text, 0);
    spell(name, text);
    return strbuf_text(text);
}

static void look_up_demangled(struct pattern_search *search, const struct demangled *demangled,
                              struct arena *arena)
{
    const char *symbol = search->symbol->name;
    if (demangled->clone_suffix)
        look_up(search, symbol, strlen(symbol) - strlen(demangled->clone_suffix), FORM_NAME);
    const char *name = respell(&search->text, normalize_canonical, demangled->name);
    look_up_qualified(search, name, search->text.length, FORM_NAME);
    if (strchr(name, '<')) {
        const char *plain = respell(&search->plain,
                                    demangled->language == NAME_RUST ? normalize_rust_path
                                                                     : normalize_without_templates,
                                    name);
        look_up_qualified(search, plain, search->plain.length, FORM_NAME);
    }
    if (search->matcher->has_parameter_lists || demangled->language == NAME_RUST) {
        const char *verbatim = demangle_verbatim(arena, symbol);
        look_up(search, verbatim, strlen(verbatim), FORM_WHOLE);
    }
    if (!search->matcher->has_parameter_lists)
        return;
    name = respell(&search->text, normalize_canonical, demangled->with_parameters);
    look_up_qualified(search, name, search->text.length, FORM_NAME);
    const char *end = strrchr(name, ')');
    if (end && end[1])
        look_up_qualified(search, name, (size_t)(end + 1 - name), FORM_LOOSE);
    const char *parameters = normalize_find_parameters(name);
    if (parameters && parameters[-1] == '>') {
        const char *head = arena_strndup(arena, name, (size_t)(parameters - name));
        respell(&search->plain, normalize_without_templates, head);
        strbuf_add(&search->plain, parameters);
        look_up_qualified(search, search->plain.bytes, search->plain.length, FORM_LOOSE);
    }
}

static bool glob_matches(struct pattern_search *search, const char *glob, const char *name)
{
    if (fnmatch(glob, name, 0) == 0)
        return true;
    return (strchr(name, ' ') || strstr(name, "::__")) &&
           (fnmatch(glob, respell(&search->text, normalize_tighten, name), 0) == 0 ||
            fnmatch(glob, respell(&search->text, normalize_canonical, name), 0) == 0);
}

// A glob sees a mangled symbol only if it starts like one, or the symbol has no other name; else
// `*e*` would match nearly all.
static void try_globs(struct pattern_search *search, const struct demangled *demangled,
                      const char *instance)
{
    const char *symbol = search->symbol->name;
    vec_each (glob, &search->globs) {
        const char *text = glob->pattern->glob;
        if (glob->pattern->best > MATCH_GLOB || (glob->needle && !strstr(symbol, glob->needle)))
            continue;
        bool sees_symbol = is_mangled(text) || !is_mangled(symbol) || demangled->name == symbol;
        bool is_match = strcmp(text, "*") == 0 || (sees_symbol && !fnmatch(text, symbol, 0));
        if (!is_match && demangled->name != symbol)
            is_match =
                glob_matches(search, text, demangled->name) ||
                (glob->has_parameters && glob_matches(search, text, demangled->with_parameters));
        if (!is_match && demangled->language == NAME_RUST)
            is_match =
                !fnmatch(text, respell(&search->text, normalize_rust_path, demangled->name), 0) ||
                glob_matches(search, text, demangled->with_parameters) ||
                (instance && strchr(text, '<') && glob_matches(search, text, instance));
        if (is_match)
            add_match(search, glob->pattern, MATCH_GLOB, false);
    }
}

static bool has_needle(const struct pattern_search *search, const char *symbol)
{
    vec_each (needle, &search->needles)
        if (strstr(symbol, *needle))
            return true;
    return search->demangles_all;
}

static bool needs_demangling(const struct pattern_search *search, const char *symbol)
{
    if (!is_mangled(symbol))
        return strchr(symbol, '.') || (search->is_inlined && strpbrk(symbol, ":<"));
    return search->demangles_all || strchr(symbol, '.') || has_needle(search, symbol);
}

// The name of a generic Rust function with the types that its symbol lacks, or NULL.
static const char *name_instance(struct pattern_search *search, const struct demangled *demangled,
                                 struct arena *arena)
{
    const struct symbol *symbol = search->symbol;
    if (demangled->language != NAME_RUST || !search->matcher->has_type_arguments ||
        search->is_inlined || !has_needle(search, symbol->name))
        return NULL;
    if (search->image && !search->info)
        search->info = debug_info_new(search->image);
    const char *name = search->image ? rust_names_instance(search->info, arena, symbol->address,
                                                           symbol->name, demangled)
                                     : search->shown;
    return strcmp(name, demangled->name) != 0 ? name : NULL;
}

static void try_symbol(void *context, const struct symbol *symbol)
{
    struct pattern_search *search = context;
    search->symbol = symbol;
    bool demangles = needs_demangling(search, symbol->name);
    if (!demangles && !search->globs.count && !search->matcher->initials[(uint8_t)*symbol->name])
        return;
    scoped_arena arena = {0};
    struct demangled demangled = {.name = symbol->name, .with_parameters = symbol->name};
    if (demangles)
        demangled = demangle(&arena, symbol->name);
    if (search->is_inlined && demangled.language == NAME_PLAIN && strpbrk(symbol->name, ":<"))
        demangled.language = NAME_CXX;
    bool is_changed = demangles && strcmp(demangled.name, symbol->name) != 0;
    look_up(search, symbol->name, strlen(symbol->name), is_changed ? FORM_WHOLE : FORM_C_NAME);
    if (demangled.language != NAME_PLAIN)
        look_up_demangled(search, &demangled, &arena);
    else if (is_changed)
        look_up(search, demangled.name, strlen(demangled.name), FORM_C_NAME);
    if (demangled.language == NAME_PLAIN &&
        (strchr(symbol->name, '[') || strstr(symbol->name, ".abi0"))) {
        respell(&search->plain, normalize_go_name, symbol->name);
        look_up(search, strbuf_text(&search->plain), search->plain.length, FORM_LOOSE);
    }
    const char *instance = name_instance(search, &demangled, &arena);
    if (instance) {
        const char *canonical = respell(&search->text, normalize_canonical, instance);
        look_up_qualified(search, canonical, search->text.length, FORM_NAME);
    }
    try_globs(search, &demangled, instance);
}

// A function without a symbol is named by its address. Only `*` and a glob that starts with `0x`
// match such names, or `*a*` would match hex digits.
static void try_unnamed(struct pattern_search *search, struct pattern *pattern)
{
    bool takes_all = strcmp(pattern->glob, "*") == 0;
    if (pattern->version || (!takes_all && strncmp(pattern->glob, "0x", 2) != 0))
        return;
    size_t count;
    const struct function *function = image_functions(search->image, &count);
    for (; count--; function++) {
        if (function->symbol_count ||
            (!takes_all && fnmatch(pattern->glob,
                                   matcher_name_for_address(&search->arena, function->address), 0)))
            continue;
        pattern->best = MATCH_GLOB;
        vec_push(search->matches,
                 (struct match){function->address, pattern, NULL, MATCH_GLOB, false, false});
    }
}

static void add_glob(struct pattern_search *search, struct pattern *pattern, const char *needle)
{
    vec_push(&search->globs,
             (struct glob){pattern, needle, normalize_find_parameters(pattern->glob) != NULL});
}

static void search_fini(struct pattern_search *search)
{
    if (search->info)
        debug_info_free(search->info);
    vec_fini(&search->globs);
    vec_fini(&search->needles);
    arena_fini(&search->arena);
    strbuf_fini(&search->text);
    strbuf_fini(&search->plain);
}

// Returns whether the pattern needs a walk over the symbols.
static bool prepare(struct pattern_search *search, struct pattern *pattern)
{
    if (!pattern->name) {
        pattern->best = MATCH_EXACT;
        vec_push(search->matches,
                 (struct match){pattern->offset, pattern, NULL, MATCH_EXACT, true, false});
        return false;
    }
    bool is_glob = pattern->glob && pattern->best <= MATCH_GLOB;
    bool wants_names = !is_mangled(pattern->name) && strcmp(pattern->name, "*") != 0;
    const char *needle = NULL;
    if (wants_names && (is_glob || !search->demangles_all)) {
        // The needle must not come from the result type, which a symbol may leave out.
        needle = needle_find(&search->arena,
                             is_glob ? pattern->name
                                     : respell(&search->text, normalize_canonical, pattern->name));
        want_demangled(search, needle);
    }
    if (is_glob) {
        add_glob(search, pattern, needle);
        try_unnamed(search, pattern);
    }
    return true;
}

void matcher_find_with(struct matcher *matcher, struct image *image, bool is_main,
                       const struct inlined_names *inlined, struct matches *matches)
{
    struct pattern_search search = {
        .matcher = matcher, .image = image, .is_main = is_main, .matches = matches};
    bool needs_walk = false;
    vec_each (pattern, &matcher->patterns)
        if (covers(&search, *pattern))
            needs_walk |= prepare(&search, *pattern);
    if (needs_walk)
        matcher_each_symbol(image, try_symbol, &search);
    search.is_inlined = true;
    for (size_t i = 0; needs_walk && inlined && i < inlined->count; i++)
        try_symbol(&search, &inlined->items[i]);

    size_t kept = 0;
    vec_each (match, matches)
        if (match->rank == match->pattern->best)
            matches->items[kept++] = *match;
    matches->count = kept;
    ADDRESS_SORT(matches);
    search_fini(&search);
}

// A subject keeps its aliases demangled and without parameters. Those of its symbol stand in, since
// the code is the same; any other list matches loosely.
static void try_alias(struct pattern_search *search, const char *alias, struct demangled own)
{
    const char *parameters = "";
    if (strncmp(own.with_parameters, own.name, strlen(own.name)) == 0)
        parameters = own.with_parameters + strlen(own.name);
    struct demangled demangled = {.language = own.language == NAME_PLAIN ? NAME_CXX : own.language,
                                  .name = arena_strdup(&search->arena, alias),
                                  .with_parameters =
                                      arena_format(&search->arena, "%s%s", alias, parameters)};
    struct symbol symbol = {.name = alias, .address = search->symbol->address};
    const struct symbol *own_symbol = search->symbol;
    search->symbol = &symbol;
    look_up(search, alias, strlen(alias), FORM_C_NAME);
    look_up_demangled(search, &demangled, &search->arena);
    try_globs(search, &demangled, NULL);
    search->symbol = own_symbol;
}

void matcher_rank_subject(struct matcher *matcher, const struct subject *subject)
{
    scoped_vec struct matches matches = {0};
    struct pattern_search search = {.matcher = matcher,
                                    .object = subject->object,
                                    .shown = subject->name,
                                    .matches = &matches,
                                    .demangles_all = true,
                                    .is_inlined = subject->is_inlined};
    vec_each (pattern, &matcher->patterns) {
        (*pattern)->best = MATCH_NONE;
        if ((*pattern)->glob && covers(&search, *pattern))
            add_glob(&search, *pattern, NULL);
    }
    struct symbol symbol = {.name = subject->symbol ? subject->symbol : subject->name,
                            .address = subject->address};
    try_symbol(&search, &symbol);
    struct demangled own = demangle(&search.arena, symbol.name);
    for (uint32_t i = 0; i < subject->alias_count; i++)
        try_alias(&search, subject->aliases[i], own);
    for (uint32_t i = 0; i < subject->folded_count; i++)
        try_alias(&search, subject->folded_with[i], own);

    // A fragment is traced only under its full name, so its function's name does not choose it.
    if (matcher_is_fragment(symbol.name)) {
        vec_each (match, &matches)
            match->pattern->best = MATCH_NONE;
        vec_each (match, &matches)
            if (match->is_spelled_out || match->rank == MATCH_GLOB)
                match->pattern->best =
                    match->rank > match->pattern->best ? match->rank : match->pattern->best;
    }
    search_fini(&search);
}

void matcher_each_symbol(struct image *image,
                         void (*visit)(void *context, const struct symbol *symbol), void *context)
{
    size_t count;
    const struct symbol *symbols = image_own_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        visit(context, &symbols[i]);
    symbols = image_debug_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        visit(context, &symbols[i]);
}

bool matcher_is_code(const struct image *image, const struct symbol *symbol)
{
    if (symbol->type != STT_FUNC && symbol->type != STT_GNU_IFUNC && symbol->type != STT_NOTYPE)
        return false;
    const struct region *region = image_region_at(image, symbol->address);
    return region && region->is_code;
}

const char *matcher_name_for_address(struct arena *arena, uint64_t address)
{
    return arena_format(arena, "0x%" PRIx64, address);
}

static bool has_suffix(const char *symbol, const char *kind)
{
    if (!strstr(symbol, kind))
        return false;
    scoped_arena arena = {0};
    const char *suffix = demangle(&arena, symbol).clone_suffix;
    return suffix && strstr(suffix, kind);
}

bool matcher_is_cold(const char *symbol)
{
    return has_suffix(symbol, ".cold");
}

bool matcher_is_fragment(const char *symbol)
{
    return matcher_is_cold(symbol) || has_suffix(symbol, ".part");
}
