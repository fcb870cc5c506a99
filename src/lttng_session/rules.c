#include "lttng_session/rules.h"

#include "base/map.h"
#include "expr/syntax.h"
#include "inject/ending_classes.h"
#include "inject/lttng_provider.h"
#include "lttng/ctl.h"
#include "lttng/tool.h"

#include <fnmatch.h>
#include <string.h>

// The tracepoints of an event NAME: a function's entry and return, a probe, and NAME@OBJECT+ADDRESS
// for a tracepoint whose name was taken.
static const char *const suffixes[] = {"_entry", "_return", "", "@*"};

static struct error *check_settings(const struct probe_settings *settings)
{
    const char *option = settings->slower_than_ns ? "--slower-than"
                         : settings->max_depth    ? "--depth"
                                                  : NULL;
    if (option)
        return error_hint(
            error_usage("%s drops an entry after the fact, which LTTng cannot", option),
            "record all, then read the lttng trace with 'graft show %s'", option);
    if (settings->takes_inlined)
        return error_hint(error_usage("--inlined makes entries with no return, which a reader of "
                                      "LTTng's trace would take for open calls"),
                          "--probe NAME reaches the same copies");
    vec_each (filter, &settings->filters)
        if (syntax_filter_reads_result(*filter))
            return request_refuse_late_filter();
    return NULL;
}

struct error *lttng_rules_check(const struct request *request)
{
    if (!provider_is_built())
        return error_hint(error_new("this graft was built without LTTng"),
                          "install liblttng-ust-dev and liblttng-ctl-dev, and build it again");
    if (request_count_triggers(request))
        return error_hint(
            error_usage("--snapshot-on needs graft's own flight recorder"),
            "leave LTTng out; or make its session with 'lttng create --snapshot', and "
            "use 'lttng add-trigger' with --action snapshot-session");
    vec_each (selector, &request->selectors) {
        TRY(request_refuse_lttng_span(selector));
        TRY(check_settings(&selector->settings));
    }
    return check_settings(&request->common);
}

// `channel` may be NULL.
static struct error *enable_rule(const struct lttng_listing *session, const char *channel,
                                 const char *rule)
{
    if (lttng_listing_has_rule(session, channel, rule))
        return NULL;
    return lttng_ctl_enable_rule(session->name,
                                 channel ? channel : lttng_listing_default_channel(session), rule);
}

static struct error *enable(const struct lttng_listing *session,
                            const struct session_command *command)
{
    bool has_functions = false, has_others = false;
    vec_each (selector, &command->request.selectors)
        *(selector->kind <= SELECTOR_WHITELIST ? &has_functions : &has_others) = true;
    bool is_wanted[] = {has_functions, has_functions, has_others, true};
    vec_each (event, &command->events) {
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            scoped_free char *rule = xformat(LTTNG_PREFIX "%s%s", *event, suffixes[i]);
            if (is_wanted[i])
                TRY(enable_rule(session, command->channel, rule));
        }
    }
    return has_functions
               ? enable_rule(session, command->channel, LTTNG_PREFIX ENDING_CLASS_PREFIX "*")
               : NULL;
}

static bool is_named(const struct lttng_rule *rule, const struct session_command *command)
{
    vec_each (event, &command->events) {
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            scoped_free char *pattern = xformat(LTTNG_PREFIX "%s%s", *event, suffixes[i]);
            if (fnmatch(pattern, rule->name, 0) == 0)
                return true;
        }
    }
    return command->is_all && lttng_rule_is_grafts(rule);
}

// One request disables all the rules of a name, and a second one would fail.
static struct error *disable(const struct lttng_listing *session,
                             const struct session_command *command)
{
    scoped_map done = {0};
    vec_each (rule, &session->rules) {
        scoped_free char *key = xformat("%s\n%s", rule->channel, rule->name);
        if (!rule->is_enabled || !is_named(rule, command) || map_get_text(&done, key))
            continue;
        map_put_text(&done, key, rule);
        TRY(lttng_ctl_disable_rule(session->name, rule->channel, rule->name));
    }
    return NULL;
}

struct error *lttng_rules_pass_through(const struct lttng_listing *session,
                                       const struct session_command *command,
                                       struct reporter *reporter)
{
    scoped_vec struct strings words = {0};
    vec_each (word, &command->words) {
        vec_push(&words, *word);
        if (words.count == 1 && command->verb == COMMAND_SNAPSHOT)
            vec_push(&words, "record");
    }
    if (!command->is_userspace &&
        (command->verb == COMMAND_TRACK || command->verb == COMMAND_UNTRACK))
        vec_push(&words, "-u");
    vec_push(&words, "-s");
    vec_push(&words, session->name);
    vec_push(&words, NULL);
    return lttng_tool_run(words.items, reporter);
}

struct error *lttng_rules_apply(struct lttng_listing *session,
                                const struct session_command *command, struct reporter *reporter)
{
    struct error *error = NULL;
    if (command->verb == COMMAND_ENABLE_EVENT)
        error = enable(session, command);
    else if (command->verb == COMMAND_DISABLE_EVENT)
        error = disable(session, command);
    else if (command->verb == COMMAND_ENABLE_CHANNEL)
        error = lttng_rules_pass_through(session, command, reporter);
    else
        return NULL;
    return error ? session_command_blame(command, error) : lttng_ctl_list(session);
}
