#include "control/parse.h"

#include "control/probe_options.h"
#include "control/process_options.h"
#include "expr/syntax.h"
#include "image/image.h"
#include "match/pattern.h"

#include <string.h>
#include <unistd.h>

enum { MAX_NAME_BYTES = 200 };

static struct error *add_ids(void *command, enum id_kind kind, const char *list)
{
    struct command_ids *ids = &((struct session_command *)command)->ids[kind];
    ids->is_given = true;
    return list ? process_options_add_ids(&ids->ids, list) : NULL;
}

static struct error *add_pids(void *command, const char *list)
{
    return add_ids(command, ID_PID, list);
}

static struct error *add_vpids(void *command, const char *list)
{
    return add_ids(command, ID_VPID, list);
}

static struct error *add_tids(void *command, const char *list)
{
    return add_ids(command, ID_TID, list);
}

static struct error *add_vtids(void *command, const char *list)
{
    return add_ids(command, ID_VTID, list);
}

static struct error *add_events(void *settings, const char *list)
{
    struct session_command *command = settings;
    // A comma in a C++ name is inside its brackets.
    if (strpbrk(list, "(<"))
        vec_push(&command->events, list);
    else
        for (char *rest = arena_strdup(&command->arena, list), *name; (name = strsep(&rest, ","));)
            vec_push(&command->events, name);
    return NULL;
}

static struct error *add_context(void *command, const char *type)
{
    vec_push(&((struct session_command *)command)->contexts, type);
    return NULL;
}

static struct error *add_userspace_probe(void *command, const char *text)
{
    bool is_sdt = strncmp(text, "sdt:", strlen("sdt:")) == 0;
    const char *place = is_sdt || strncmp(text, "elf:", strlen("elf:")) == 0 ? text + 4 : text;
    const char *separator = pattern_find_separator(place);
    if (!separator || separator == place || !separator[1] ||
        (is_sdt && !strchr(separator + 1, ':')))
        return error_usage("'%s' is neither elf:PATH:SYMBOL nor sdt:PATH:PROVIDER:NAME", text);
    request_add(&((struct session_command *)command)->request,
                is_sdt ? SELECTOR_SDT : SELECTOR_INSTRUCTION, place);
    return NULL;
}

#define STORED(member) NULL, offsetof(struct session_command, member)

static const struct option_row session_rows[] = {
    {"session", 's', "NAME", "A running 'graft record --session', else an LTTng session",
     STORED(session)},
    {"userspace", 'u', NULL, "The user-space domain, as for lttng; graft has no other",
     STORED(is_userspace)},
    {"channel", 'c', "NAME", "A channel of the LTTng session", STORED(channel)},
    {0},
};

static const struct option_row enable_rows[] = {
    {"userspace-probe", 0, "SPEC", "Trace elf:PATH:SYMBOL or sdt:PATH:PROVIDER:NAME",
     add_userspace_probe, 0},
    {"pid", 'p', "PID,...", "Only in these processes, which the session enters", add_pids, 0},
    {"script", 0, "FILE", "Do what the lines of a script say instead; - is stdin", STORED(script)},
    {0},
};

static const struct option_row disable_rows[] = {
    {"all-events", 'a', NULL, "Remove every event", STORED(is_all)},
    {"all", 0, NULL, "The same", STORED(is_all)},
    {0},
};

static const struct option_row context_rows[] = {
    {"event", 'e', "NAME,...", "Add to these events alone", add_events, 0},
    {"type", 't', "TYPE", "regs, reg:NAME, TYPE:NAME:ADDR, backtrace, caller, vtid...", add_context,
     0},
    {0},
};

static const struct option_row track_rows[] = {
    {"pid", 'p', "[PID,...]", "Processes, as you number them", add_pids, 0},
    {"vpid", 0, "[PID,...]", "Processes, as they number themselves", add_vpids, 0},
    {"tid", 0, "[TID,...]", "Threads, as you number them", add_tids, 0},
    {"vtid", 0, "[TID,...]", "Threads, as they number themselves", add_vtids, 0},
    {"all", 'a', NULL, "Every one of that kind, in place of a list", STORED(is_all)},
    {0},
};

static const struct option_group session_group = {"Session", session_rows},
                                 enable_group = {"Event", enable_rows},
                                 disable_group = {"Events", disable_rows},
                                 context_group = {"Context", context_rows},
                                 track_group = {"Ids", track_rows};

const struct option_use enable_event_grammar[] = {
    {&session_group, 0},
    {&enable_group, 0},
    {&process_options, offsetof(struct session_command, processes)},
    {&probe_options, offsetof(struct session_command, request)},
    {0}};
const struct option_use disable_event_grammar[] = {{&session_group, 0}, {&disable_group, 0}, {0}};
const struct option_use add_context_grammar[] = {{&session_group, 0}, {&context_group, 0}, {0}};
const struct option_use track_grammar[] = {{&session_group, 0}, {&track_group, 0}, {0}};
const struct option_use session_grammar[] = {{&session_group, 0}, {0}};

static struct error *check_event_name(const char *name)
{
    bool is_plain = *name && strlen(name) <= MAX_NAME_BYTES && !strpbrk(name, "\"\\*");
    for (const char *at = name; *at; at++)
        is_plain &= (unsigned char)*at >= ' ' && *at != 0x7f;
    if (!is_plain)
        return error_hint(error_usage("'%s' cannot name an event", name),
                          "give 1 to %d bytes, with no '\"', '\\' or '*'", MAX_NAME_BYTES);
    return NULL;
}

static bool is_condition(const struct node *root, const char *text)
{
    if (root->kind == NODE_ALL || root->kind == NODE_ANY || *text == '$')
        return true;
    if (root->kind == NODE_UNARY)
        return *root->text == '!';
    // Globs for templates can pass for `<` and `>`, as in `*<*int*>*sort`.
    bool is_glob = strchr(text, '*') && !strchr(text, ' ');
    return root->kind == NODE_BINARY &&
           (strpbrk(root->text, "=&|") || (strpbrk(root->text, "<>") && !is_glob));
}

// In lttng, -f is --filter. This refuses a text that reads as a filter and can name no function.
static struct error *check_pattern(struct arena *arena, const char *text)
{
    struct expression filter;
    bool is_filter = error_discard(syntax_parse_filter(arena, text, &filter))
                         ? (strstr(text, "==") || strstr(text, "!=")) && !strstr(text, "::")
                         : is_condition(filter.root, text);
    const char *word = strstr(text, "operator");
    if (!is_filter || (word && strspn(word + strlen("operator"), "=!<>&|*")))
        return NULL;
    return error_hint(error_usage("'%s' is a filter, but in graft -f stands for --function", text),
                      "write --filter in place of lttng's -f");
}

static struct error *check_enable(struct session_command *command)
{
    struct request *request = &command->request;
    if (command->script) {
        bool has_more = command->events.count || request->selectors.count ||
                        command->ids[ID_PID].is_given || command->processes.has_children ||
                        process_choice_is_given(&command->processes);
        return has_more ? error_usage("--script takes the place of an event and its options")
                        : NULL;
    }
    if (command->events.count != 1)
        return error_hint(error_usage("enable-event takes one NAME for the event"),
                          "for example: enable-event parse -u --function parse_request");
    TRY(check_event_name(command->events.items[0]));
    if (!request->selectors.count)
        return error_hint(
            error_usage("event '%s' has no probe", command->events.items[0]),
            "give --function, --libcalls, --probe, --sdt, --userspace-probe or --snapshot-on");
    vec_each (selector, &request->selectors) {
        if (selector->kind == SELECTOR_FUNCTION)
            TRY(check_pattern(&command->arena, selector->text));
        if (selector->kind == SELECTOR_WHITELIST && strcmp(selector->text, "-") == 0)
            return error_usage("an event cannot read its functions from stdin; give a file");
        request_name(request, selector, command->events.items[0]);
    }
    return process_options_check(&command->processes, &command->ids[ID_PID].ids);
}

static struct error *check_disable(struct session_command *command)
{
    if (!command->events.count == !command->is_all)
        return error_usage("disable-event takes either the NAME of an event or --all-events");
    return NULL;
}

static struct error *check_context(struct session_command *command)
{
    return command->contexts.count ? NULL : error_usage("add-context needs -t TYPE");
}

static struct error *check_track(struct session_command *command)
{
    bool has_kind = false;
    for (const struct command_ids *ids = command->ids; ids < command->ids + ID_KINDS; ids++) {
        has_kind |= ids->is_given;
        if (ids->is_given && !ids->ids.count == !command->is_all)
            return error_usage("--%s takes either a list of numbers or --all",
                               track_rows[ids - command->ids].name);
    }
    if (!has_kind && !command->is_all)
        return error_usage("%s needs --pid, --vpid, --tid, --vtid or --all",
                           command->words.items[0]);
    return NULL;
}

static struct error *take_session(void *settings, const char *name)
{
    struct session_command *command = settings;
    // As in `lttng snapshot record`.
    if (command->verb == COMMAND_SNAPSHOT && strcmp(name, "record") == 0)
        return NULL;
    if (command->session)
        return error_usage("'%s' is one session too many", name);
    command->session = name;
    return NULL;
}

static const struct verb {
    const char *name;
    const struct option_use *options; // NULL if the words are passed to `lttng` unparsed
    struct error *(*take_operand)(void *command, const char *word);
    struct error *(*check)(struct session_command *command);
} verbs[] = {
    [COMMAND_ENABLE_EVENT] = {"enable-event", enable_event_grammar, add_events, check_enable},
    [COMMAND_DISABLE_EVENT] = {"disable-event", disable_event_grammar, add_events, check_disable},
    [COMMAND_ADD_CONTEXT] = {"add-context", add_context_grammar, NULL, check_context},
    [COMMAND_TRACK] = {"track", track_grammar, NULL, check_track},
    [COMMAND_UNTRACK] = {"untrack", track_grammar, NULL, check_track},
    [COMMAND_SNAPSHOT] = {"snapshot", session_grammar, take_session, NULL},
    [COMMAND_STATUS] = {"status", session_grammar, take_session, NULL},
    [COMMAND_ENABLE_CHANNEL] = {"enable-channel", NULL, NULL, NULL},
    [COMMAND_RUN] = {"run", track_grammar, NULL, check_track},
};

static void make_absolute(struct session_command *command, const char *folder, const char **path,
                          bool must_exist)
{
    const char *whole = arena_format(&command->arena, "%s/%s", folder, *path);
    if (**path != '/' && (!must_exist || access(whole, F_OK) == 0))
        *path = whole;
}

// The path of a source file is left alone: it is compared with what the compiler saw.
static bool starts_with_object_path(const char *text, const char *folder)
{
    const char *separator = pattern_find_separator(text), *slash = strchr(text, '/');
    if (!slash || !separator || slash > separator)
        return false;
    scoped_free char *path = xformat("%s/%.*s", folder, (int)(separator - text), text);
    scoped(image) image = NULL;
    return !error_discard(image_open(path, &image));
}

static void make_callers_absolute(struct session_command *command, const char *folder,
                                  struct strings *callers)
{
    vec_each (object, callers)
        if (strchr(*object, '/'))
            make_absolute(command, folder, object, true);
}

// The session's working directory is not the client's.
static void make_paths_absolute(struct session_command *command, const char *folder)
{
    vec_each (path, &command->processes.paths)
        make_absolute(command, folder, path, false);
    vec_each (path, &command->request.declarations.include_dirs)
        make_absolute(command, folder, path, false);
    vec_each (path, &command->request.declarations.headers)
        make_absolute(command, folder, path, true);
    make_callers_absolute(command, folder, &command->request.common.callers);
    vec_each (selector, &command->request.selectors) {
        if (selector->kind == SELECTOR_WHITELIST || starts_with_object_path(selector->text, folder))
            make_absolute(command, folder, &selector->text, false);
        make_callers_absolute(command, folder, &selector->settings.callers);
    }
    for (int i = 0; i < SCOPE_OPTIONS; i++)
        vec_each (text, &command->request.scopes[i].texts)
            if (starts_with_object_path(*text, folder))
                make_absolute(command, folder, text, false);
}

static struct error *take_operands(const struct verb *verb, const struct operands *operands,
                                   struct session_command *command, size_t *culprit)
{
    vec_each (word, &operands->words) {
        for (*culprit = 0; command->words.items[*culprit] != *word;)
            ++*culprit;
        TRY(verb->take_operand ? verb->take_operand(command, *word)
                               : error_usage("%s takes no '%s'", verb->name, *word));
    }
    *culprit = 0;
    return NULL;
}

struct error *parse_command_and_blame(const struct strings *words, const char *folder,
                                      struct session_command *command, size_t *culprit)
{
    *culprit = 0;
    vec_each (word, words)
        vec_push(&command->words, arena_strdup(&command->arena, *word));
    vec_push(&command->words, NULL);
    command->words.count--;
    const char *name = words->count ? words->items[0] : "";
    const struct verb *verb = verbs;
    while (strcmp(verb->name, name) != 0)
        if (++verb == verbs + COUNT_OF(verbs))
            return error_hint(error_usage("'%s' is not a command for a session", name),
                              "there are enable-event, disable-event, add-context, track, untrack "
                              "and enable-channel");
    command->verb = (enum command_verb)(verb - verbs);
    if (!verb->options)
        return NULL;

    struct operands operands = {0};
    struct error *error = options_parse(verb->options, (char *const *)command->words.items + 1,
                                        false, command, &operands);
    *culprit = operands.current + 1;
    if (!error && operands.wants_help)
        error = error_usage("--help is for the command line");
    if (!error)
        error = take_operands(verb, &operands, command, culprit);
    vec_fini(&operands.words);
    if (!error && verb->check)
        error = verb->check(command);
    if (!error && folder)
        make_paths_absolute(command, folder);
    return error;
}

struct error *parse_command(const struct strings *words, const char *folder,
                            struct session_command *command)
{
    return parse_command_and_blame(words, folder, command, &(size_t){0});
}
