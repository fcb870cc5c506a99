#include "plan/unmatched.h"

#include "image/debug_package.h"
#include "image/sdt.h"
#include "match/normalize.h"
#include "match/suggest.h"
#include "plan/folds.h"
#include "plan/miss_causes.h"
#include "types/demangle.h"

#include <string.h>

// Looking for near names walks every symbol, so only the first few patterns get them.
enum { MAX_GUESSED = 8 };

struct guess {
    const struct pattern *pattern;
    bool has_parameters, is_active;
    struct suggestions suggestions;
};

struct guesses {
    struct guess items[MAX_GUESSED];
    size_t count;
    const struct image *image;
};

// The name without its wildcards and its parameter list.
static void start_guess(struct arena *arena, const struct pattern *pattern, struct guess *guess)
{
    scoped_strbuf text = {0};
    normalize_tighten(
        pattern->rule && pattern->rule->sdt.name ? pattern->rule->sdt.name : pattern->name, &text);
    const char *name = strbuf_text(&text), *parameters = normalize_find_parameters(name);
    size_t length = parameters ? (size_t)(parameters - name) : text.length;
    while (pattern->glob && length && name[length - 1] == '*')
        length--;
    size_t start = length ? strspn(name, "*") : 0;
    *guess = (struct guess){.pattern = pattern,
                            .has_parameters = parameters,
                            .suggestions.wanted = arena_strndup(
                                arena, name + start, length > start ? length - start : 0)};
}

static void offer_symbol(void *context, const struct symbol *symbol)
{
    struct guesses *guesses = context;
    if (!matcher_is_code(guesses->image, symbol))
        return;
    scoped_arena arena = {0};
    struct demangled name = demangle(&arena, symbol->name);
    for (struct guess *guess = guesses->items; guess < guesses->items + guesses->count; guess++) {
        if (!guess->is_active)
            continue;
        if (strncmp(guess->suggestions.wanted, "_Z", 2) == 0)
            suggest_offer(&guess->suggestions, symbol->name, symbol->name);
        else
            suggest_offer(&guess->suggestions, name.name,
                          guess->has_parameters ? name.with_parameters : name.name);
    }
}

static void offer_notes(struct image *image, struct suggestions *suggestions)
{
    scoped_vec struct sdt_notes notes = {0};
    sdt_find_notes(image, &notes);
    vec_each (note, &notes) {
        scoped_free char *shown = xformat("%s:%s", note->provider, note->name);
        suggest_offer(suggestions, note->name, shown);
    }
}

static void offer_image(struct guesses *guesses, const struct searched_image *searched)
{
    bool wants_symbols = false;
    for (struct guess *guess = guesses->items; guess < guesses->items + guesses->count; guess++) {
        const struct pattern *pattern = guess->pattern;
        guess->is_active = pattern_covers(pattern, searched->image, searched->is_main);
        if (guess->is_active && pattern->rule && pattern->rule->sdt.name) {
            offer_notes(searched->image, &guess->suggestions);
            guess->is_active = false;
        }
        wants_symbols |= guess->is_active;
    }
    guesses->image = searched->image;
    if (wants_symbols)
        matcher_each_symbol(searched->image, offer_symbol, guesses);
}

static bool lacks_object(const struct pattern *pattern)
{
    return pattern->object && !pattern->object->is_seen;
}

// Says whether it has found the cause.
static bool explain(const struct miss *miss, const struct guess *guess, struct strbuf *text)
{
    const struct pattern *pattern = miss->pattern;
    const struct rule *rule = pattern->rule;
    const char *origin = pattern->origin ? pattern->origin : pattern->diagnosis.origin;
    if (origin)
        strbuf_format(text, "%s: ", origin);
    const char *kind = !rule ? "chosen function or probe" : "function";
    if (rule && (rule->sdt.name || rule->file))
        kind = rule->sdt.name ? "SDT probe" : "line of source";
    if (rule && rule->source)
        kind = "source file";
    if (pattern->is_main_only && pattern->name) {
        strbuf_add(text, "the executable has no function that can be found");
        return false;
    }
    const char *option = rule ? rule_scope_option(rule) : "--exclude";
    if (pattern->is_caller)
        strbuf_format(text, "--called-from '%s' kept no call", pattern->text);
    else
        strbuf_format(text, "no %s matches %s%s'%s'", kind, option ? option : "", option ? " " : "",
                      pattern->text);

    scoped_strbuf cause = {0};
    if (miss_causes_explain(miss, &cause))
        strbuf_format(text, ": %s", cause.bytes);
    else if (guess)
        suggest_print(&guess->suggestions, text);
    return cause.length && !pattern->why_unmatched;
}

static const char *explain_stripped(struct image *image, struct arena *arena)
{
    scoped_strbuf text = {0};
    strbuf_format(&text, "%s %s; ", image_facts(image)->name,
                  image_has_local_names(image) ? "has no debug information"
                                               : "is stripped, so only what it exports has a name");
    debug_package_advise(image, &text);
    return arena_strdup(arena, text.bytes);
}

static bool names_rust(const struct pattern *pattern, const struct searched_images *images)
{
    vec_each (searched, images)
        if (searched->is_main && pattern->name && folds_has_rust(searched->image))
            return true;
    return false;
}

void unmatched_find(const struct rules *rules, const char *event, struct patterns *unmatched)
{
    bool has_chosen = false;
    vec_each (pattern, &rules->patterns) {
        if (!rule_is_for_event((*pattern)->rule->selector, event))
            continue;
        if ((*pattern)->best == MATCH_NONE && !((*pattern)->names_data && (*pattern)->is_from_nm))
            vec_push(unmatched, *pattern);
        else
            has_chosen |= !(*pattern)->is_caller;
    }
    // An exclude is tried only where something was chosen.
    scoped_map listed = {0}; // each selector of an event has a copy
    vec_each (item, &rules->excludes.patterns) {
        struct pattern *pattern = *item;
        if (!has_chosen || pattern->best != MATCH_NONE ||
            !rule_is_for_event(pattern->owner, event) || map_get_text(&listed, pattern->text))
            continue;
        map_put_text(&listed, pattern->text, pattern);
        vec_push(unmatched, pattern);
    }
}

void unmatched_explain(const struct patterns *unmatched, const struct searched_images *images,
                       struct arena *arena, struct strings *sentences)
{
    struct guesses guesses = {0};
    vec_each (item, unmatched) {
        const struct pattern *pattern = *item;
        if (guesses.count < MAX_GUESSED && pattern->name && !lacks_object(pattern) &&
            !(pattern->rule && (pattern->rule->file || pattern->rule->source)))
            start_guess(arena, pattern, &guesses.items[guesses.count++]);
    }
    vec_each (searched, images)
        offer_image(&guesses, searched);

    struct guess *next = guesses.items;
    struct image *stripped = NULL;
    bool may_be_merged = false;
    vec_each (pattern, unmatched) {
        struct guess *guess =
            next < guesses.items + guesses.count && next->pattern == *pattern ? next++ : NULL;
        scoped_strbuf text = {0};
        struct miss miss = {*pattern, images, .may_search = guess};
        bool is_explained = explain(&miss, guess, &text);
        if (!is_explained && !stripped)
            stripped = miss_causes_find_stripped(&miss);
        may_be_merged |= !is_explained && names_rust(*pattern, images);
        vec_push(sentences, arena_strdup(arena, text.bytes));
        if (guess)
            suggest_fini(&guess->suggestions);
    }
    if (stripped)
        vec_push(sentences, explain_stripped(stripped, arena));
    else if (may_be_merged)
        vec_push(sentences, "an optimising rustc merges identical functions and keeps one name, "
                            "which then has the calls of all; -Z merge-functions=disabled keeps "
                            "them apart");
}
