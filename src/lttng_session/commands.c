#include "lttng_session/commands.h"

#include "control/client.h"
#include "control/parse.h"
#include "inject/lttng_provider.h"
#include "lttng/ctl.h"
#include "lttng/home.h"
#include "lttng_session/daemon.h"
#include "lttng_session/rules.h"

#include <string.h>

static bool is_passed_through(const struct session_command *command)
{
    return command->verb == COMMAND_TRACK || command->verb == COMMAND_UNTRACK ||
           command->verb == COMMAND_SNAPSHOT;
}

static struct error *check_tracking(const struct session_command *command)
{
    const struct command_ids *ids = command->ids;
    if (ids[ID_TID].is_given || ids[ID_VTID].is_given)
        return error_hint(
            error_usage("LTTng tracks processes, and no threads"),
            "give the event a filter, as with lttng enable-event: --filter '$ctx.vtid %s TID'",
            command->verb == COMMAND_TRACK ? "==" : "!=");
    if (!ids[ID_PID].is_given && !ids[ID_VPID].is_given)
        return error_hint(error_usage("in an LTTng session, --all needs the kind of id"),
                          "use 'lttng %s -u --vpid --all'", command->words.items[0]);
    return NULL;
}

static struct error *check(const struct session_command *command)
{
    if (command->verb == COMMAND_TRACK || command->verb == COMMAND_UNTRACK)
        return check_tracking(command);
    if (command->verb != COMMAND_ENABLE_EVENT)
        return NULL;
    vec_each (path, &command->processes.paths)
        TRY(provider_check_file(*path));
    return lttng_rules_check(&command->request);
}

// Without a background graft, the session has none of graft's events.
static struct error *answer_without_background(const struct lttng_listing *session,
                                               const struct session_commands *commands,
                                               struct strbuf *output)
{
    vec_each (command, commands) {
        if (command->verb == COMMAND_STATUS)
            strbuf_add(output, "Events: none\n");
        else if (command->verb != COMMAND_RUN && !command->is_all)
            return error_hint(error_new("LTTng session '%s' has no event of graft's%s%s",
                                        session->name, command->events.count ? " named " : "",
                                        command->events.count ? command->events.items[0] : ""),
                              "'graft enable-event' adds one");
    }
    return NULL;
}

// LTTng's part of the status. It omits the rules that end in "@*": each event has one, for
// tracepoints that were renamed because their name was taken.
static void add_status(const struct lttng_listing *session, struct strbuf *output)
{
    strbuf_format(output, "LTTng session: %s (%s)\nTrace: %s\n", session->name,
                  session->is_active ? "active" : "inactive",
                  session->takes_snapshots ? "snapshots"
                  : *session->output       ? session->output
                                           : "none");
    vec_each (channel, &session->channels) {
        scoped_strbuf names = {0};
        vec_each (rule, &session->rules)
            if (rule->is_enabled && lttng_rule_is_grafts(rule) &&
                strcmp(rule->channel, *channel) == 0 && !strstr(rule->name, "@*"))
                strbuf_format(&names, "%s%s", names.length ? ", " : "", rule->name);
        if (names.length)
            strbuf_format(output, "Enabled in channel %s: %s\n", *channel, names.bytes);
    }
    strbuf_format(output, "Tracking and losses: see 'lttng list %s'\n", session->name);
}

static struct error *send_to_background(const struct lttng_listing *session,
                                        const struct session_commands *commands,
                                        struct reporter *reporter, struct strbuf *output)
{
    scoped_vec struct session_commands own = {0}; // borrowed
    bool enables = false;
    vec_each (command, commands) {
        enables |= command->verb == COMMAND_ENABLE_EVENT;
        if (command->verb == COMMAND_STATUS)
            add_status(session, output);
        if (!is_passed_through(command) && command->verb != COMMAND_ENABLE_CHANNEL)
            vec_push(&own, *command);
    }
    scoped_fd fd = -1;
    if (own.count)
        TRY(daemon_connect(session, enables, &fd));
    return fd >= 0 ? client_send(fd, &own, reporter, output)
                   : answer_without_background(session, &own, output);
}

// Removes the probes of an enable-event that LTTng has refused, since they would record nothing.
static void roll_back(const struct lttng_listing *session, const struct session_command *command,
                      struct reporter *reporter, struct strbuf *output)
{
    vec_each (event, &command->events) {
        struct strings words = {.items = (const char *[]){"disable-event", *event}, .count = 2};
        scoped_session_commands commands = {0};
        vec_push(&commands, (struct session_command){0});
        if (!error_discard(parse_command(&words, NULL, commands.items)))
            error_free(send_to_background(session, &commands, reporter, output));
    }
}

struct error *lttng_commands_apply(const char *name, const struct session_commands *commands,
                                   struct reporter *reporter, struct strbuf *output)
{
    scoped_free char *current = name ? NULL : lttng_home_current_session();
    scoped_lttng_listing session = {.name = name ? name : current};
    if (session.name)
        TRY(lttng_ctl_list(&session), "looking for session '%s'", session.name);
    if (!session.exists)
        return error_hint(
            name ? error_new("there is no session named '%s'", name)
                 : error_new("there is no current session"),
            "make one with 'lttng create'; or start 'graft record --session NAME', and "
            "name it with -s NAME");
    vec_each (command, commands)
        TRY(session_command_blame(command, check(command)));
    TRY(send_to_background(&session, commands, reporter, output));
    struct error *error = NULL;
    vec_each (command, commands) {
        if (!error)
            error = is_passed_through(command)
                        ? lttng_rules_pass_through(&session, command, reporter)
                        : lttng_rules_apply(&session, command, reporter);
        if (error && command->verb == COMMAND_ENABLE_EVENT)
            roll_back(&session, command, reporter, output);
    }
    return error;
}
