#include "plan/miss_causes.h"

#include "args/values.h"
#include "match/suggest.h"
#include "match/version.h"
#include "plan/folds.h"
#include "plan/matching.h"
#include "types/demangle.h"

#include <fnmatch.h>
#include <string.h>

// Appends to `text` only if it returns true.
typedef bool miss_cause(const struct miss *miss, struct strbuf *text);

static bool is_any_of(const char *name, const char *const *globs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(globs[i], name, 0) == 0)
            return true;
    return false;
}

static bool names_function(const struct pattern *pattern)
{
    return pattern->name && pattern->rule && pattern != pattern->rule->place && !pattern->is_caller;
}

static const char *name_of(const struct searched_image *searched)
{
    return image_facts(searched->image)->name;
}

// The object that the user most likely has in mind: the one named, else the last executable.
static const struct searched_image *find_meant(const struct miss *miss)
{
    const struct searched_image *meant = NULL;
    struct object_name *object = miss->pattern->object;
    vec_each (searched, miss->images)
        if (object ? pattern_object_matches(object, searched->image) : searched->is_main)
            meant = searched;
    return meant;
}

static const char *after_object(const struct pattern *pattern)
{
    return pattern->text + (pattern->object ? strlen(pattern->object->text) + 1 : 0);
}

static bool is_list(const struct miss *miss, struct strbuf *text)
{
    const struct pattern *pattern = miss->pattern;
    if (pattern->is_caller || (pattern->rule && !pattern->rule->option) ||
        !strpbrk(pattern->text, ",|") || strpbrk(pattern->text, "(<") ||
        strstr(pattern->text, "operator"))
        return false;
    const char *option = !pattern->rule ? "-x" : pattern->rule->option;
    if (pattern->origin) {
        strbuf_add(text, "a list has one pattern a line");
        return true;
    }
    strbuf_format(text, "a %s does not separate patterns; write",
                  strchr(pattern->text, ',') ? "comma" : "bar");
    scoped_free char *copy = xstrdup(pattern->text);
    for (char *rest = copy, *word; (word = strsep(&rest, ",| "));)
        if (*word)
            strbuf_format(text, strpbrk(word, "*?[") ? " %s '%s'" : " %s %s", option, word);
    return true;
}

static bool is_regular_expression(const struct miss *miss, struct strbuf *text)
{
    const char *name = miss->pattern->name;
    const struct searched_image *meant = find_meant(miss);
    if (!names_function(miss->pattern) ||
        !(*name == '^' || name[strlen(name) - 1] == '$' ||
          (strstr(name, ".*") && !(meant && image_facts(meant->image)->is_go))))
        return false;
    strbuf_add(text, "a pattern is a glob such as 'parse_*', and no regular expression");
    return true;
}

static bool is_source_file(const struct miss *miss, struct strbuf *text)
{
    if (!names_function(miss->pattern) || !rule_names_source(miss->pattern->name))
        return false;
    strbuf_format(text, "--source '%s' takes the functions of a file", miss->pattern->text);
    return true;
}

static bool is_other_tracers(const struct miss *miss, struct strbuf *text)
{
    static const char *const providers[] = {"u", "uprobe", "ur", "uretprobe", "usdt", "U"};
    const struct pattern *pattern = miss->pattern;
    const char *version = pattern->version;
    if (version && (strstr(version, ".so") || strncmp(version, "lib", strlen("lib")) == 0)) {
        strbuf_format(text, "the object comes first, as in '%s:%s'", version, pattern->name);
        return true;
    }
    if (!pattern->object || pattern->object->is_seen ||
        !is_any_of(pattern->object->text, providers, COUNT_OF(providers)))
        return false;
    bool is_sdt = strchr(after_object(pattern), ':') != strrchr(after_object(pattern), ':');
    strbuf_format(text, "leave out '%s:', as in %s '%s'", pattern->object->text,
                  is_sdt ? "--sdt" : "-f", after_object(pattern));
    return true;
}

// What is left of such a library is an empty shell, which new programs do not even load.
static bool has_moved_into_libc(const struct miss *miss, struct strbuf *text)
{
    static const struct {
        const char *library, *glob, *witness;
    } moved[] = {
        {"libpthread.so.0", "pthread_*", "pthread_create"}, {"libdl.so.2", "dl*", "dlopen"},
        {"librt.so.1", "timer_*", "timer_create"},          {"libutil.so.1", "*pty", "openpty"},
        {"libanl.so.1", "getaddrinfo_a", "getaddrinfo_a"},
    };
    const struct pattern *pattern = miss->pattern;
    for (size_t i = 0; pattern->object && names_function(pattern) && i < COUNT_OF(moved); i++) {
        if (!pattern_object_matches_name(pattern->object, moved[i].library) ||
            pattern_object_matches_name(pattern->object, "libc.so.6"))
            continue;
        vec_each (searched, miss->images) {
            if (strcmp(name_of(searched), "libc.so.6") != 0 ||
                !image_find_symbol(searched->image, moved[i].witness))
                continue;
            strbuf_format(text, "the functions of %s have moved into libc; write 'libc.so.6:%s'",
                          moved[i].library,
                          strcmp(pattern->name, "*") == 0 ? moved[i].glob : after_object(pattern));
            return true;
        }
    }
    return false;
}

static bool is_in_other_object(const struct miss *miss, struct strbuf *text)
{
    const struct pattern *pattern = miss->pattern;
    if (!pattern->object || !pattern->object->is_seen || !names_function(pattern))
        return false;
    vec_each (searched, miss->images) {
        const struct symbol *symbol = image_find_symbol(searched->image, pattern->name);
        if (!symbol || !matcher_is_code(searched->image, symbol) ||
            pattern_object_matches(pattern->object, searched->image))
            continue;
        strbuf_format(text, "it is defined in %s; write '%s:%s'", name_of(searched),
                      name_of(searched), after_object(pattern));
        return true;
    }
    return false;
}

static bool lacks_object(const struct miss *miss, struct strbuf *text)
{
    const struct object_name *object = miss->pattern->object;
    if (!object || object->is_seen)
        return false;
    strbuf_format(text, "no object named %s was loaded", object->text);
    scoped_suggestions suggestions = {.wanted = object->text};
    vec_each (searched, miss->images)
        suggest_offer(&suggestions, name_of(searched), name_of(searched));
    suggest_print(&suggestions, text);
    return true;
}

static bool has_other_version(const struct miss *miss, struct strbuf *text)
{
    if (!miss->pattern->version || !names_function(miss->pattern))
        return false;
    vec_each (searched, miss->images) {
        scoped_strbuf versions = {0};
        if (pattern_covers(miss->pattern, searched->image, searched->is_main))
            version_list(miss->pattern, searched->image, &versions);
        if (!versions.length)
            continue;
        strbuf_format(text, "its versions in %s are%s", name_of(searched), versions.bytes);
        return true;
    }
    return false;
}

static bool was_refused(const struct miss *miss, struct strbuf *text)
{
    if (miss->pattern->why_unmatched)
        strbuf_add(text, miss->pattern->why_unmatched);
    return miss->pattern->why_unmatched;
}

static bool is_data(const struct miss *miss, struct strbuf *text)
{
    if (miss->pattern->names_data)
        strbuf_add(text, "it is data, which --field or --context can read");
    return miss->pattern->names_data;
}

static bool is_only_inlined(const struct miss *miss, struct strbuf *text)
{
    const struct pattern *pattern = miss->pattern;
    if (!miss->may_search || !names_function(pattern))
        return false;
    vec_each (searched, miss->images) {
        if (!pattern_covers(pattern, searched->image, searched->is_main) ||
            !(pattern->object || searched->is_main || image_has_own_dwarf(searched->image)) ||
            !matching_has_inlined(pattern, searched))
            continue;
        strbuf_format(text, "it was inlined everywhere; %s each copy",
                      pattern->has_offset          ? "--probe without an offset reaches"
                      : pattern->rule->scope.opens ? "only -f with --inlined reaches"
                                                   : "--inlined or --probe FILE:LINE reaches");
        return true;
    }
    return false;
}

static bool was_folded(const struct miss *miss, struct strbuf *text)
{
    const struct pattern *pattern = miss->pattern;
    if (!miss->may_search || !names_function(pattern))
        return false;
    vec_each (searched, miss->images) {
        if (!pattern_covers(pattern, searched->image, searched->is_main) ||
            !image_has_own_dwarf(searched->image))
            continue;
        scoped_arena arena = {0};
        __attribute__((cleanup(folds_fini))) struct folds folds = {
            searched->image, values_debug_info(searched->values), &arena, .by_address = {0}};
        const char *keeper = folds_find_keeper(&folds, pattern->name);
        if (keeper) {
            strbuf_format(text,
                          "gcc seems to have folded it into %s, which has the calls of both; "
                          "-fno-ipa-icf keeps them apart",
                          keeper);
            return true;
        }
    }
    return false;
}

static bool explain(miss_cause *const *causes, size_t count, const struct miss *miss,
                    struct strbuf *text)
{
    for (size_t i = 0; i < count; i++)
        if (causes[i](miss, text))
            return true;
    return false;
}

bool miss_causes_explain(const struct miss *miss, struct strbuf *text)
{
    static miss_cause *const causes[] = {
        is_list,        is_other_tracers,      has_moved_into_libc, is_in_other_object,
        lacks_object,   has_other_version,     was_refused,         is_data,
        is_source_file, is_regular_expression, is_only_inlined,     was_folded,
    };
    return explain(causes, COUNT_OF(causes), miss, text);
}

struct image *miss_causes_find_stripped(const struct miss *miss)
{
    const struct pattern *pattern = miss->pattern;
    const struct searched_image *meant = find_meant(miss);
    if (!meant || !pattern->rule || pattern->rule->sdt.name || pattern->is_caller ||
        pattern->rule->is_libcalls || image_facts(meant->image)->is_go)
        return NULL;
    if (fnmatch("*-amd64-linux", name_of(meant), 0) == 0) // valgrind, and not the user's program
        return NULL;
    bool is_lacking =
        names_function(pattern) ? !image_has_local_names(meant->image) : !image_dwarf(meant->image);
    return is_lacking ? meant->image : NULL;
}

static bool is_excluded(const struct miss *miss, struct strbuf *text)
{
    const struct pattern *pattern = miss->pattern;
    const struct exclusion_loss *loss = &pattern->loss;
    if (loss->alias_count) {
        strbuf_format(text, "--exclude '%s' leaves out %s, since it matches its alias %s",
                      loss->exclude->text, loss->name, loss->alias);
        if (loss->alias_count > 1)
            strbuf_format(text, ", and %zu more like it", loss->alias_count - 1);
        strbuf_add(text, "; narrow the exclusion to keep it");
        return true;
    }
    if (!loss->exclude || loss->has_survivor || pattern->origin)
        return false;
    strbuf_format(text, "--exclude '%s' leaves out all that '%s' matches", loss->exclude->text,
                  pattern->text);
    return true;
}

static bool cannot_find_copies(const struct miss *miss, struct strbuf *text)
{
    const struct rule *rule = miss->pattern->rule;
    const struct searched_image *meant = rule->takes_inlined ? find_meant(miss) : NULL;
    if (!meant || miss->pattern->origin || image_dwarf(meant->image))
        return false;
    strbuf_format(text,
                  "--inlined finds no copy in %s, which has no debug information; build it "
                  "with -g, or install its debug package",
                  name_of(meant));
    return true;
}

bool miss_causes_explain_loss(const struct miss *miss, struct strbuf *text)
{
    static miss_cause *const causes[] = {is_excluded, has_moved_into_libc, cannot_find_copies};
    return explain(causes, COUNT_OF(causes), miss, text);
}

// The C library's headers and the compiler turn a call of one function into that of another.
static bool calls_variant(const struct miss *miss, struct strbuf *text)
{
    static const struct {
        const char *before, *after;
    } variants[] = {{"__", "_chk"},    {"__", "_2"},      {"", "64"}, {"__isoc99_", ""},
                    {"__isoc23_", ""}, {"", "_unlocked"}, {"", "at"}, {"", "at64"}};
    const struct pattern *pattern = miss->pattern;
    if (!names_function(pattern) || pattern->glob)
        return false;
    vec_each (searched, miss->images) {
        if (!searched->is_main || image_imports(searched->image, pattern->name))
            continue;
        for (size_t i = 0; i <= COUNT_OF(variants); i++) {
            scoped_free char *variant =
                i < COUNT_OF(variants)
                    ? xformat("%s%s%s", variants[i].before, pattern->name, variants[i].after)
                    : xstrdup(strcmp(pattern->name, "printf") == 0 ? "puts" : pattern->name);
            if (!image_imports(searched->image, variant))
                continue;
            strbuf_format(text, "%s does not call %s itself, but it does call %s; try -f %s",
                          name_of(searched), pattern->name, variant, variant);
            return true;
        }
    }
    return false;
}

static bool has_namesake(const struct miss *miss, struct strbuf *text)
{
    const struct pattern *pattern = miss->pattern;
    scoped_arena arena = {0};
    if (pattern->passed_over)
        strbuf_format(text,
                      "'%s' is the whole name of a library's function; for %s, write its scope too",
                      pattern->text, demangle(&arena, pattern->passed_over).name);
    return pattern->passed_over;
}

static bool is_also_inlined(const struct miss *miss, struct strbuf *text)
{
    const struct pattern *pattern = miss->pattern;
    const struct searched_image *meant = find_meant(miss);
    if (!names_function(pattern) || pattern->takes_inlined || pattern->has_offset || !meant ||
        pattern->rule->scope.opens || !pattern->rule->selector ||
        !matching_has_inlined(pattern, meant))
        return false;
    strbuf_format(text, "calls of '%s' were inlined in %s; --inlined records those", pattern->text,
                  name_of(meant));
    return true;
}

bool miss_causes_explain_silence(const struct miss *miss, struct strbuf *text)
{
    static miss_cause *const causes[] = {has_namesake, calls_variant, is_also_inlined};
    return explain(causes, COUNT_OF(causes), miss, text);
}
