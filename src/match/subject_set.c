#include "match/subject_set.h"

#include "match/sdt_pattern.h"
#include "types/demangle.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

// How closely a pattern matches in one object: the best of its subjects.
struct object_rank {
    enum match_rank best;
    bool is_library;
};

// One pattern, in each way that it can be read: the option that it came from is not known.
struct subject_query {
    const char *text;
    struct object_name *object; // and `rest`: the text split at its first separator, or NULL
    const char *rest;
    struct pattern *pattern; // as -f and --probe read it, or NULL
    const char *demangled;   // the name in a mangled pattern, or NULL
    struct sdt_pattern sdt;  // as --sdt reads it, or zeroed
    struct object_name *sdt_object;

    struct map ranks; // an object's name -> its `struct object_rank`
    enum match_rank best, best_in_programs;
    struct full_names full_names;
    struct map wanted_places; // where SYMBOL+OFFSET leads, in the form of place_key()
};

struct subject_match {
    const struct subject_query *query;
    const struct object_rank *object;
    enum match_rank rank;
};

struct set_member {
    const struct subject *subject;
    size_t first_match, match_count;
};

struct subject_set {
    struct arena arena;
    struct pattern_store store;
    struct matcher matcher;
    vec(struct subject_query) queries;
    vec(struct set_member) members;
    vec(struct subject_match) matches;
};

static struct subject_query parse_query(struct subject_set *set, const char *text)
{
    struct subject_query query = {.text = text};
    const char *separator = pattern_find_separator(text);
    if (separator && separator != text) {
        query.object = pattern_object(&set->store, text, (size_t)(separator - text));
        query.rest = separator + 1;
    }
    if (!error_discard(pattern_parse(&set->store, text, &query.pattern))) {
        query.pattern->takes_inlined = true;
        matcher_add(&set->matcher, query.pattern);
        struct demangled name =
            demangle(&set->arena, query.pattern->name ? query.pattern->name : "");
        query.demangled = name.language == NAME_PLAIN ? NULL : name.name;
    }
    if (sdt_pattern_parse(&set->arena, text, &query.sdt) && query.sdt.object_end)
        query.sdt_object = pattern_object(&set->store, text, (size_t)(query.sdt.object_end - text));
    return query;
}

struct subject_set *subject_set_new(const struct strings *patterns)
{
    struct subject_set *set = xcalloc(1, sizeof *set);
    set->store.arena = &set->arena;
    vec_each (text, patterns)
        vec_push(&set->queries, parse_query(set, *text));
    return set;
}

void subject_set_free(struct subject_set *set)
{
    vec_each (query, &set->queries) {
        map_fini(&query->ranks);
        map_fini(&query->wanted_places);
    }
    vec_fini(&set->queries);
    vec_fini(&set->members);
    vec_fini(&set->matches);
    matcher_fini(&set->matcher);
    map_fini(&set->store.objects);
    arena_fini(&set->arena);
    free(set);
}

static bool is_in(const struct object_name *object, const struct subject *subject)
{
    return !object || (subject->object && pattern_object_matches_name(object, subject->object));
}

static bool is_in_library(const struct subject *subject)
{
    return subject->object && strstr(subject->object, ".so");
}

static enum match_rank closer(enum match_rank a, enum match_rank b)
{
    return a > b ? a : b;
}

// By the names that views show, which for a line, a system call or a foreign event are all it has.
static enum match_rank rank_as_shown(const char *text, const struct subject *subject,
                                     const char *label)
{
    if (strcmp(text, subject->name) == 0 || strcmp(text, label) == 0 ||
        (subject->symbol && strcmp(text, subject->symbol) == 0))
        return MATCH_EXACT;
    for (uint32_t i = 0; i < subject->alias_count; i++)
        if (fnmatch(text, subject->aliases[i], 0) == 0)
            return MATCH_GLOB;
    return fnmatch(text, subject->name, 0) == 0 ? MATCH_GLOB : MATCH_NONE;
}

// Whether two symbols differ only as a complete and a base constructor or destructor do.
static bool are_structor_twins(const char *a, const char *b)
{
    size_t at = 0;
    while (a[at] && a[at] == b[at])
        at++;
    return at && a[at] && b[at] && strchr("CD", a[at - 1]) && strchr("12", a[at]) &&
           strchr("12", b[at]) && strcmp(a + at + 1, b + at + 1) == 0;
}

// A trace has one symbol for each function, and the others only as demangled aliases.
static bool is_other_symbol(const struct subject_query *query, const struct subject *subject)
{
    for (uint32_t i = 0; i < subject->alias_count; i++)
        if (strcmp(query->demangled, subject->aliases[i]) == 0)
            return true;
    return subject->symbol && are_structor_twins(query->pattern->name, subject->symbol);
}

static char *place_key(const struct subject *subject, uint64_t offset)
{
    return xformat("%s+%" PRIx64, subject->object ? subject->object : "",
                   subject->address + offset);
}

// A probe at SYMBOL+OFFSET has the offset in its name, unless it has the name of an event. Then the
// trace does not hold the offset.
static bool may_be_at_offset(const struct subject *subject, enum event_kind kind, uint64_t offset)
{
    const char *suffix = strrchr(subject->name, '+');
    uint64_t own;
    if (suffix && pattern_parse_number(suffix + 1, &own))
        return own == offset;
    if (!offset || kind != EVENT_PROBE || !subject->symbol)
        return !offset;
    scoped_arena arena = {0};
    const char *name = demangle(&arena, subject->symbol).name;
    return strncmp(subject->name, name, strlen(name)) != 0;
}

// Needs the pattern's `best` to be that for this subject.
static enum match_rank rank_as_code(struct subject_query *query, const struct subject *subject,
                                    enum event_kind kind)
{
    const struct pattern *pattern = query->pattern;
    if (!pattern || !is_in(pattern->object, subject))
        return MATCH_NONE;
    // An address alone means the executable, which a trace tells from a library only by its name.
    if (!pattern->name && subject->object && subject->address == pattern->offset)
        return pattern->object || !is_in_library(subject) ? MATCH_EXACT : MATCH_LOOSE;
    enum match_rank rank = pattern->best;
    if (pattern->name && query->demangled && is_other_symbol(query, subject))
        rank = closer(rank, MATCH_LOOSE);
    if (rank && pattern->offset && kind == EVENT_ENTRY) {
        scoped_free char *key = place_key(subject, pattern->offset);
        map_put_text(&query->wanted_places, key, query);
    }
    return !pattern->has_offset || may_be_at_offset(subject, kind, pattern->offset) ? rank
                                                                                    : MATCH_NONE;
}

static bool matches_as_sdt(const struct subject_query *query, const struct subject *subject,
                           enum event_kind kind)
{
    const char *colon = strchr(subject->name, ':');
    if (kind != EVENT_PROBE || subject->symbol || !subject->object || !colon || !query->sdt.name ||
        !is_in(query->sdt_object, subject))
        return false;
    scoped_free char *provider = xstrndup(subject->name, (size_t)(colon - subject->name));
    return sdt_pattern_matches(&query->sdt, provider, colon + 1);
}

static enum match_rank rank_query(struct subject_query *query, const struct subject *subject,
                                  enum event_kind kind, const char *label)
{
    enum match_rank rank = rank_as_code(query, subject, kind);
    rank = closer(rank, rank_as_shown(query->text, subject, label));
    if (query->object && is_in(query->object, subject))
        rank = closer(rank, rank_as_shown(query->rest, subject, label));
    if (matches_as_sdt(query, subject, kind))
        rank = closer(rank, strpbrk(query->text, "*?[") ? MATCH_GLOB : MATCH_EXACT);
    return rank;
}

static void add_match(struct subject_set *set, struct subject_query *query,
                      const struct subject *subject, enum event_kind kind, enum match_rank rank)
{
    // Functions and probes come from different options, so neither displaces the other.
    scoped_free char *key = xformat("%d %s", kind, subject->object ? subject->object : "");
    struct object_rank *object = map_get_text(&query->ranks, key);
    if (!object) {
        object = arena_new(&set->arena, struct object_rank);
        object->is_library = kind == EVENT_ENTRY && is_in_library(subject);
        map_put_text(&query->ranks, key, object);
    }
    object->best = closer(object->best, rank);
    query->best = closer(query->best, rank);
    if (match_is_suffix(rank))
        full_names_add(&query->full_names, &set->arena, subject->name);
    if (kind == EVENT_ENTRY && !object->is_library)
        query->best_in_programs = closer(query->best_in_programs, rank);
    vec_push(&set->matches, (struct subject_match){query, object, rank});
}

void subject_set_add(struct subject_set *set, const struct subject *subject, enum event_kind kind,
                     const char *label)
{
    if (!set->queries.count)
        return;
    size_t first = set->matches.count;
    matcher_rank_subject(&set->matcher, subject);
    vec_each (query, &set->queries) {
        enum match_rank rank = rank_query(query, subject, kind, label);
        if (rank)
            add_match(set, query, subject, kind, rank);
    }
    vec_push(&set->members, (struct set_member){subject, first, set->matches.count - first});
}

// A recording searches the executable first, and a close match there rules out looser ones in the
// libraries. The order of those is not known, so each keeps its own closest.
static bool is_closest(const struct subject_match *match)
{
    return match->rank == match->object->best &&
           (!match_is_suffix(match->rank) || match_is_suffix(match->query->best)) &&
           (!match->object->is_library || match->rank >= match->query->best_in_programs);
}

static bool is_wanted_place(const struct subject_query *query, const struct subject *subject)
{
    scoped_free char *key = query->wanted_places.count ? place_key(subject, 0) : NULL;
    return key && map_get_text(&query->wanted_places, key);
}

bool subject_set_has(const struct subject_set *set, size_t number)
{
    if (number >= set->members.count)
        return false;
    const struct set_member *member = &set->members.items[number];
    for (size_t i = 0; i < member->match_count; i++)
        if (is_closest(&set->matches.items[member->first_match + i]))
            return true;
    vec_each (query, &set->queries)
        if (is_wanted_place(query, member->subject))
            return true;
    return false;
}

void subject_set_list_unmatched(const struct subject_set *set, struct strings *patterns)
{
    vec_each (query, &set->queries) {
        bool is_matched = query->ranks.count;
        for (size_t i = 0; !is_matched && i < set->members.count; i++)
            is_matched = is_wanted_place(query, set->members.items[i].subject);
        if (!is_matched)
            vec_push(patterns, query->text);
    }
}

void subject_set_list_notes(const struct subject_set *set, struct arena *arena,
                            struct strings *sentences)
{
    vec_each (query, &set->queries) {
        if (match_is_suffix(query->best))
            vec_push(sentences, full_names_describe(&query->full_names, arena, query->text));
        if (query->best && query->pattern && query->pattern->version && !query->pattern->has_offset)
            vec_push(sentences,
                     arena_format(arena, "a trace keeps no versions, so '%s' is any version of %s",
                                  query->text, query->pattern->name));
    }
}
