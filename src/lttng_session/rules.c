#include "lttng_session/rules.h"

#include "base/map.h"
#include "expr/syntax.h"
#include "inject/ending_classes.h"
#include "inject/lttng_provider.h"

#include <fnmatch.h>
#include <string.h>

// A function's two events, then a probe's one. The last is for the later of two that share a name.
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
    vec_each (selector, &request->selectors)
        TRY(check_settings(&selector->settings));
    return check_settings(&request->common);
}

struct error *lttng_rules_enable(const struct lttng_survey *session, const char *channel,
                                 const char *rule)
{
    vec_each (known, &session->rules)
        if (known->is_enabled && strcmp(known->name, rule) == 0 &&
            (!channel || strcmp(known->channel, channel) == 0))
            return NULL;
    return LTTNG_RUN("enable-event", "-u", "-s", session->name, rule, "-c",
                     channel ? channel : lttng_default_channel(session));
}

static struct error *enable(const struct lttng_survey *session,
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
                TRY(lttng_rules_enable(session, command->channel, rule));
        }
    }
    return has_functions
               ? lttng_rules_enable(session, command->channel, LTTNG_PREFIX ENDING_CLASS_PREFIX "*")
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

// One command disables all the rules of a name, and a second one would fail.
static struct error *disable(const struct lttng_survey *session,
                             const struct session_command *command)
{
    scoped_map done = {0};
    vec_each (rule, &session->rules) {
        scoped_free char *key = xformat("%s\n%s", rule->channel, rule->name);
        if (!rule->is_enabled || !is_named(rule, command) || map_get_text(&done, key))
            continue;
        map_put_text(&done, key, rule);
        TRY(LTTNG_RUN("disable-event", "-u", "-s", session->name, "-c", rule->channel, rule->name));
    }
    return NULL;
}

struct error *lttng_rules_hand_over(const struct lttng_survey *session,
                                    const struct session_command *command)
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
    return lttng_run(words.items, NULL);
}

struct error *lttng_rules_apply(struct lttng_survey *session, const struct session_command *command)
{
    struct error *error = NULL;
    if (command->verb == COMMAND_ENABLE_EVENT)
        error = enable(session, command);
    else if (command->verb == COMMAND_DISABLE_EVENT)
        error = disable(session, command);
    else if (command->verb == COMMAND_ENABLE_CHANNEL)
        error = lttng_rules_hand_over(session, command);
    else
        return NULL;
    return error ? session_command_blame(command, error) : lttng_ask_briefly(session);
}
