#include "plan/rule.h"

#include "match/whitelist.h"

#include <string.h>

static struct error *add_clauses(struct rules *rules, enum clause_kind kind,
                                 const struct probe_settings *settings, const struct strings *texts,
                                 struct clauses *clauses)
{
    struct arena *arena = rules->store.arena;
    vec_each (text, texts) {
        struct clause *clause = arena_new(arena, struct clause);
        clause->kind = kind;
        clause->diagnosis.origin = request_origin(settings, *text);
        if (texts == &settings->return_fields)
            TRY(syntax_parse_return_field(arena, *text, &clause->expression));
        else if (kind == CLAUSE_FIELD)
            TRY(syntax_parse_field(arena, *text, &clause->expression));
        else if (kind == CLAUSE_FILTER)
            TRY(syntax_parse_filter(arena, *text, &clause->expression));
        else if (kind == CLAUSE_KEY)
            TRY(syntax_parse_key(arena, *text, &clause->expression));
        else
            TRY(context_parse(arena, *text, &clause->context));
        vec_push(&rules->clauses, clause);
        vec_push(clauses, clause);
        if (clauses->count > MAX_CLAUSES)
            return error_usage("a probe takes at most %d of --field, --context and --filter",
                               MAX_CLAUSES);
    }
    return NULL;
}

static struct error *add_all_clauses(struct rules *rules, const struct probe_settings *settings,
                                     struct rule *rule)
{
    TRY(add_clauses(rules, CLAUSE_FIELD, settings, &settings->fields, &rule->clauses));
    TRY(add_clauses(rules, CLAUSE_FIELD, settings, &settings->return_fields, &rule->clauses));
    TRY(add_clauses(rules, CLAUSE_CONTEXT, settings, &settings->contexts, &rule->clauses));
    return add_clauses(rules, CLAUSE_FILTER, settings, &settings->filters, &rule->clauses);
}

static void add_pattern(struct rules *rules, struct matcher *matcher, struct rule *rule,
                        struct pattern *pattern)
{
    pattern->rule = rule;
    pattern->takes_inlined |= rule->takes_inlined && !pattern->has_offset;
    if (rule->selector && !pattern->origin)
        pattern->diagnosis.origin = request_origin(&rule->selector->settings, rule->selector->text);
    vec_push(&rules->patterns, pattern);
    if (matcher)
        matcher_add(matcher, pattern);
    else
        rule->place = pattern;
}

// False if `text` does not end in a colon and a decimal number.
static bool parse_line(struct arena *arena, const char *text, const char **file, unsigned *line)
{
    enum { MAX_DIGITS = 9 };
    const char *colon = strrchr(text, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    if (!digits || digits > MAX_DIGITS || colon[1 + digits] || colon == text)
        return false;
    *file = arena_strndup(arena, text, (size_t)(colon - text));
    *line = (unsigned)strtoul(colon + 1, NULL, 10);
    return true;
}

bool rule_names_source(const char *file)
{
    static const char *const endings[] = {".c",   ".h",  ".cc", ".cpp", ".cxx", ".hh",
                                          ".hpp", ".rs", ".go", ".S",   ".inc"};
    const char *dot = strrchr(file, '.');
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strcmp(dot, endings[i]) == 0)
            return true;
    return false;
}

struct error *rules_add_function(struct rules *rules, struct rule *rule, const char *text)
{
    const char *file;
    unsigned line;
    if (parse_line(rules->store.arena, text, &file, &line) && rule_names_source(file))
        return error_hint(error_usage("'%s' is a line, not a function", text),
                          "trace it with --probe %s", text);
    struct pattern *pattern;
    TRY(pattern_parse(&rules->store, text, &pattern));
    add_pattern(rules, &rules->functions, rule, pattern);
    return NULL;
}

static struct error *add_whitelist(struct rules *rules, struct rule *rule, const char *path)
{
    struct strbuf *contents = rule->selector->whitelist;
    if (!contents->length)
        TRY(whitelist_read(path, contents));
    scoped_vec struct patterns patterns = {0};
    TRY(whitelist_parse(&rules->store, path, strbuf_text(contents), contents->length, &patterns));
    vec_each (pattern, &patterns)
        add_pattern(rules, &rules->functions, rule, *pattern);
    return NULL;
}

static struct pattern *new_place(struct rules *rules, struct rule *rule, const char *text,
                                 const char *object_end)
{
    struct pattern *place = pattern_literal(&rules->store, text);
    if (object_end)
        place->object = pattern_object(&rules->store, text, (size_t)(object_end - text));
    add_pattern(rules, NULL, rule, place);
    return place;
}

// "NAME:NUMBER" is an address if an object has that name, and else a line: only the objects tell.
static struct error *add_instruction(struct rules *rules, struct rule *rule, const char *text)
{
    const char *separator = pattern_find_separator(text);
    bool has_object = separator && pattern_find_separator(separator + 1);
    bool is_line =
        parse_line(rules->store.arena, has_object ? separator + 1 : text, &rule->file, &rule->line);
    if (is_line) {
        new_place(rules, rule, text, has_object ? separator : NULL);
        if (!has_object)
            rule->file_as_object = pattern_object(&rules->store, rule->file, strlen(rule->file));
        return NULL;
    }
    struct pattern *pattern;
    TRY(pattern_parse(&rules->store, text, &pattern));
    pattern->takes_inlined = !pattern->glob && !pattern->has_offset;
    add_pattern(rules, &rules->instructions, rule, pattern);
    return NULL;
}

static struct error *add_source(struct rules *rules, struct rule *rule, const char *text)
{
    const char *file, *separator = pattern_find_separator(text);
    unsigned line;
    if (parse_line(rules->store.arena, text, &file, &line))
        return error_hint(error_usage("'%s' is a line, not a file", text),
                          "trace it with --probe %s", text);
    rule->source = separator ? separator + 1 : text;
    if (!*rule->source)
        return error_hint(error_usage("'%s' names no file", text),
                          "give a name or a glob, such as parser.c or 'src/net/*'");
    new_place(rules, rule, text, separator == text ? NULL : separator);
    return NULL;
}

static struct error *add_sdt(struct rules *rules, struct rule *rule, const char *text)
{
    if (!sdt_pattern_parse(rules->store.arena, text, &rule->sdt))
        return error_hint(error_usage("'%s' is not [OBJECT:]PROVIDER:NAME", text),
                          "'graft list --sdt FILE' shows the probes of a file");
    new_place(rules, rule, text, rule->sdt.object_end);
    return NULL;
}

static struct error *add_libcalls(struct rules *rules, struct rule *rule, const char *text)
{
    rule->is_libcalls = true;
    new_place(rules, rule, text, NULL)->best = MATCH_GLOB;
    return NULL;
}

static struct error *add_callers(struct rules *rules, struct rule *rule,
                                 const struct strings *texts)
{
    vec_each (text, texts) {
        if (!**text || strlen(*text) > MAX_PATTERN_BYTES)
            return error_usage(
                "--called-from takes the name or path of an executable or a library");
        struct pattern *pattern = arena_new(rules->store.arena, struct pattern);
        pattern->object = pattern_object(&rules->store, *text, strlen(*text));
        pattern->text = pattern->object->text;
        pattern->rule = rule;
        pattern->is_caller = true;
        vec_push(&rules->patterns, pattern);
        vec_push(&rule->callers, pattern);
    }
    return NULL;
}

static const struct {
    const char *option;
    struct error *(*add)(struct rules *rules, struct rule *rule, const char *text);
    bool makes_calls;
} selector_kinds[] = {
    [SELECTOR_FUNCTION] = {"--function", rules_add_function, true},
    [SELECTOR_LIBCALLS] = {"--libcalls", add_libcalls, true},
    [SELECTOR_SOURCE] = {"--source", add_source, true},
    [SELECTOR_WHITELIST] = {"--functions-from", add_whitelist, true},
    [SELECTOR_INSTRUCTION] = {"--probe", add_instruction, false},
    [SELECTOR_SDT] = {"--sdt", add_sdt, false},
};

static struct rule *new_rule(struct rules *rules, const struct rule *common,
                             struct probe_settings settings, enum args_choice default_args)
{
    struct rule *rule = arena_copy(rules->store.arena, common, 1, sizeof *common);
    rule->number = rules->all.count;
    if (rules->tally)
        default_args = grouping_is_given(rules->tally->grouping) ? ARGS_FULL : ARGS_NONE;
    rule->args = settings.args ? settings.args : default_args;
    rule->max_string = settings.max_string ? settings.max_string : DEFAULT_MAX_STRING;
    rule->max_depth = settings.max_depth;
    rule->slower_than_ns = settings.slower_than_ns;
    rule->takes_inlined = settings.takes_inlined;
    rule->clauses = (struct clauses){0};
    vec_each (clause, &common->clauses)
        vec_push(&rule->clauses, *clause);
    vec_push(&rules->all, rule);
    return rule;
}

// Spans are calls too, but have no caller.
static struct error *only_for_calls(const struct probe_settings *settings, bool has_span)
{
    if (settings->callers.count)
        return error_hint(
            error_usage("--called-from chooses among calls, and --probe and --sdt make none"),
            "put it after a -f or --libcalls, or first to apply to each of those");
    if (has_span || (!settings->slower_than_ns && !settings->max_depth))
        return NULL;
    return error_hint(error_usage("--slower-than and --depth choose among calls, and --probe and "
                                  "--sdt make none without --until"),
                      "put them after a -f, or first to apply to every -f");
}

static struct error *add_excludes(struct rules *rules, const struct strings *texts,
                                  const struct selector *owner)
{
    vec_each (text, texts) {
        struct pattern *pattern;
        TRY(pattern_parse(&rules->store, *text, &pattern), "--exclude");
        pattern->owner = owner;
        pattern->takes_inlined = !pattern->has_offset;
        matcher_add(&rules->excludes, pattern);
    }
    return NULL;
}

// Two spans are of one kind if they were asked for in the same words, contexts aside: a live
// session may add those while spans are open.
static const char *identify_span(const struct rules *rules, struct rule *start)
{
    const struct selector *selector = start->selector;
    scoped_strbuf text = {0};
    strbuf_format(&text, "%s\n%s\n%s", request_label(selector), selector->text, selector->until);
    vec_each (key, &selector->keys)
        strbuf_format(&text, "\nkey %s", *key);
    vec_each (clause, &start->clauses)
        if ((*clause)->kind != CLAUSE_CONTEXT)
            strbuf_format(&text, "\n%s", (*clause)->expression.source.text);
    vec_each (other, &rules->all) {
        if (!(*other)->span_identity ||
            !rule_is_for_event((*other)->selector, request_label(selector)))
            continue;
        start->has_rival_span |= strcmp((*other)->selector->until, selector->until) != 0;
        if (strcmp((*other)->span_identity, text.bytes) == 0)
            strbuf_add(&text, "\nagain");
    }
    return arena_strdup(rules->store.arena, text.bytes);
}

static struct error *add_key(struct rules *rules, struct rule *rule, const char **text)
{
    TRY(add_clauses(rules, CLAUSE_KEY, &rule->selector->settings,
                    &(struct strings){.items = text, .count = 1}, &rule->clauses));
    rule->key = *vec_last(&rule->clauses);
    return NULL;
}

static struct error *add_span_end(struct rules *rules, struct rule *start)
{
    const struct selector *selector = start->selector;
    if (start->keeps_entries)
        TRY(request_refuse_lttng_span(selector));
    start->span_identity = identify_span(rules, start);
    struct rule *end = new_rule(rules, &(struct rule){0}, (struct probe_settings){0}, ARGS_NONE);
    end->selector = selector;
    end->span_identity = start->span_identity;
    end->is_span_end = true;
    if (selector->keys.count) {
        TRY(add_key(rules, start, selector->keys.items));
        TRY(add_key(rules, end, vec_last(&selector->keys)));
    }
    TRY(selector_kinds[selector->kind].add(rules, end, selector->until), "--until");
    return NULL;
}

// A span is shown without the object that its start was given with, so a name may leave that out.
static bool names_start(const struct selector *start, const char *name)
{
    const char *colon = strchr(start->text, ':');
    return strcmp(start->text, name) == 0 || rule_is_for_event(start, name) ||
           (colon && colon[1] != ':' && strcmp(colon + 1, name) == 0);
}

// Says whether the trigger names a span. Its condition may then use that span's fields.
static bool bind_to_span(const struct rules *rules, struct rule *trigger)
{
    const char *name = trigger->selector->text;
    vec_each (item, &rules->all) {
        const struct rule *start = *item;
        if (!start->span_identity || start->is_span_end || !names_start(start->selector, name))
            continue;
        trigger->triggering_span = start;
        trigger->args = ARGS_NONE;
        trigger->max_string = start->max_string;
        vec_each (clause, &start->clauses)
            if ((*clause)->kind == CLAUSE_FIELD)
                vec_push(&trigger->clauses, *clause);
        return true;
    }
    return false;
}

static struct error *add_selector(struct rules *rules, const struct request *request,
                                  const struct rule *common, const struct selector *selector)
{
    struct rule *rule = new_rule(
        rules, common, request_fold_settings(selector->settings, &request->common), ARGS_FULL);
    rule->selector = selector;
    rule->option = selector->is_trigger                  ? "--snapshot-on"
                   : selector->kind == SELECTOR_FUNCTION ? "-f"
                                                         : selector_kinds[selector->kind].option;
    rule->is_trigger = selector->is_trigger;
    if (selector->is_trigger && selector->settings.max_depth)
        return error_hint(error_usage("--depth is no condition for --snapshot-on"),
                          "put it after a -f, or first");
    TRY(add_all_clauses(rules, &selector->settings, rule));
    if (selector->is_trigger && bind_to_span(rules, rule))
        return NULL;
    TRY(selector_kinds[selector->kind].add(rules, rule, selector->text), "%s",
        selector->is_trigger ? "--snapshot-on" : selector_kinds[selector->kind].option);
    TRY(add_excludes(rules, &selector->excludes, selector));
    if (selector->until)
        TRY(add_span_end(rules, rule));
    else if (selector->keys.count)
        return error_hint(error_usage("--key pairs the two ends of a span, and '%s' has no --until",
                                      selector->text),
                          "add --until PLACE, or record the value with --field");
    if (!selector_kinds[selector->kind].makes_calls)
        return only_for_calls(&selector->settings, selector->until);
    TRY(add_callers(rules, rule, &request->common.callers));
    return add_callers(rules, rule, &selector->settings.callers);
}

static struct error *check_inlined(const struct rule *rule)
{
    if (!rule->takes_inlined || rule->is_libcalls ||
        (rule->selector && !selector_kinds[rule->selector->kind].makes_calls) ||
        (!rule->slower_than_ns && !rule->callers.count))
        return NULL;
    return error_hint(error_usage("an inlined copy has no return, so %s cannot judge it",
                                  rule->slower_than_ns ? "--slower-than" : "--called-from"),
                      "leave out --inlined, or build the program with -fno-inline");
}

static bool precedes_its_span(const struct request *request, const struct selector *selector)
{
    if (!selector->is_trigger)
        return false;
    vec_each (start, &request->selectors)
        if (start->until && names_start(start, selector->text))
            return start > selector;
    return false;
}

static struct error *add_all(struct rules *rules, const struct request *request,
                             struct rule *common)
{
    TRY(add_all_clauses(rules, &request->common, common));
    bool has_calls = false;
    vec_each (selector, &request->selectors) {
        if (!precedes_its_span(request, selector))
            TRY(add_selector(rules, request, common, selector));
        has_calls |= selector_kinds[selector->kind].makes_calls;
    }
    vec_each (selector, &request->selectors)
        if (precedes_its_span(request, selector))
            TRY(add_selector(rules, request, common, selector));
    if (request_chooses(request) && !request->keeps_default)
        return has_calls ? NULL : only_for_calls(&request->common, rules_have_spans(rules));
    if (request->has_no_default && !request->keeps_default)
        return NULL;
    struct rule *rule = new_rule(rules, common, request->common, ARGS_NONE);
    TRY(rules_add_function(rules, rule, "*"));
    (*vec_last(&rules->patterns))->is_main_only = true;
    return add_callers(rules, rule, &request->common.callers);
}

struct error *rules_read(struct rules *rules, struct arena *arena, const struct request *request)
{
    rules->store.arena = arena;
    rules->interposes = request->interposes;
    rules->tally = request->tally;
    rules->common.keeps_entries = request->keeps_entries;
    TRY(add_all(rules, request, &rules->common));
    vec_each (rule, &rules->all)
        TRY(check_inlined(*rule));
    return add_excludes(rules, &request->excludes, NULL);
}

void rules_fini(struct rules *rules)
{
    vec_each (rule, &rules->all) {
        vec_fini(&(*rule)->clauses);
        vec_fini(&(*rule)->callers);
    }
    vec_fini(&rules->all);
    vec_fini(&rules->common.clauses);
    vec_fini(&rules->clauses);
    vec_fini(&rules->patterns);
    matcher_fini(&rules->functions);
    matcher_fini(&rules->instructions);
    matcher_fini(&rules->excludes);
    map_fini(&rules->store.objects);
}

bool rules_have_spans(const struct rules *rules)
{
    vec_each (rule, &rules->all)
        if ((*rule)->span_identity)
            return true;
    return false;
}

bool rule_is_for_event(const struct selector *selector, const char *event)
{
    if (selector && selector->serves)
        selector = selector->serves;
    return !event || (selector && strcmp(request_label(selector), event) == 0);
}

const char *rule_scope_option(const struct rule *rule)
{
    if (!rule->scope.opens)
        return NULL;
    return rule->scope.opens & rule->scope.forbids ? "--prune" : "--under";
}

void rule_list_add(struct rule_list *list, struct rule *rule)
{
    vec_each (other, list)
        if (*other == rule)
            return;
    vec_push(list, rule);
}
