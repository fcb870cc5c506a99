#include "lttng_session/setup.h"

#include "cli/command.h"
#include "inject/lttng_provider.h"
#include "lttng_session/rules.h"
#include "sinks/ctf.h"
#include "sinks/discard.h"
#include "sinks/folder.h"

#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <unistd.h>

static const char ALL_EVENTS[] = TRACEPOINT_PROVIDER ":*";

// What graft has done to the session, and so has to undo.
struct lttng_setup {
    struct lttng_listing session;
    char *name, *former_session;
    struct folder folder;
    const char *channel;
    bool has_created, has_enabled, has_started;
};

static struct error *choose_lttng(void *settings, const char *value)
{
    struct lttng_choice *choice = settings;
    choice->is_wanted = true;
    choice->session = value;
    return value && !*value ? error_usage("the session's name is empty") : NULL;
}

const struct option_group lttng_options = {
    "LTTng",
    (const struct option_row[]){
        {"lttng", 0, "[SESSION]", "Feed an LTTng session: that one, the current one or a new one",
         choose_lttng, 0},
        {"channel", 0, "NAME", "The channel of that session", NULL,
         offsetof(struct lttng_choice, channel)},
        {0},
    },
};

static struct error *check_options(const struct tracing *tracing)
{
    const struct buffering *buffering = &tracing->buffering;
    if (buffering->has_on_full)
        return error_hint(
            error_usage("--on-full is LTTng's own job with --lttng"),
            "use 'lttng enable-channel -u' with --discard, --overwrite or --blocking-timeout");
    if (buffering->buffer_bytes || buffering->spare_buffers)
        return error_hint(error_usage("the size of the buffers is LTTng's own job with --lttng"),
                          "use 'lttng enable-channel -u --subbuf-size SIZE --num-subbuf N'");
    if (kernel_is_wanted(&tracing->kernel))
        return error_hint(
            error_usage("kernel events are LTTng's own job with --lttng"),
            "use 'lttng enable-event -k --syscall NAME' or 'lttng enable-event -k sched_switch'");
    vec_each (command, &tracing->commands)
        TRY(lttng_rules_check(&command->request));
    TRY(lttng_rules_check(&tracing->request));
    vec_each (path, &tracing->where.processes.paths)
        TRY(provider_check_file(*path));
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static struct error *remove_trace(const char *folder)
{
    enum { OPEN_FOLDERS = 8 };
    scoped_free char *path = xformat("%s/ust", folder);
    if (nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) != 0)
        return error_os(errno, "cannot remove %s", path);
    return NULL;
}

static struct error *claim_folder(struct folder *folder, const char *path, bool force)
{
    scoped_free char *proof = xformat("%s/ust/uid", path);
    bool has_trace = access(proof, F_OK) == 0;
    if (has_trace && !force)
        return error_hint(error_new("%s holds a trace already", path), "replace it with --force");
    if (has_trace)
        TRY(remove_trace(path));
    return folder_claim(folder, path, force);
}

// LTTng's default of 2 MB for each processor drops much of what a hot function records.
static struct error *add_channel(const char *session, const char *channel)
{
    const char *size = sysconf(_SC_NPROCESSORS_CONF) <= 8 ? "4M" : "1M";
    TRY(LTTNG_RUN("enable-channel", "-u", "-s", session, "--subbuf-size", size, "--num-subbuf", "8",
                  channel));
    return LTTNG_RUN("add-context", "-u", "-s", session, "-c", channel, "-t", "vpid", "-t", "vtid");
}

static struct error *create(struct lttng_setup *setup, const struct tracing *tracing,
                            const char *output, bool force)
{
    scoped_free char *program = tracing_program_name(tracing);
    scoped_free char *path = output ? xstrdup(output) : ctf_default_folder(program);
    TRY(claim_folder(&setup->folder, path, force));
    scoped_free char *absolute = realpath(path, NULL);
    TRY(LTTNG_RUN("create", setup->name, "--output", absolute ? absolute : path));
    setup->has_created = true;
    if (setup->former_session)
        error_free(LTTNG_RUN("set-session", setup->former_session)); // it may be gone
    TRY(add_channel(setup->name, setup->channel ? setup->channel : LTTNG_DEFAULT_CHANNEL));
    return lttng_ctl_list(&setup->session);
}

static struct error *find_session(struct lttng_setup *setup, const struct tracing *tracing,
                                  const char *name, const char *output, bool force)
{
    setup->former_session = lttng_current_session();
    const char *wanted = name || output ? name : setup->former_session;
    setup->name = wanted ? xstrdup(wanted) : xformat("graft-%d-%lx", getpid(), (long)time(NULL));
    setup->session.name = setup->name;
    TRY(lttng_ctl_list(&setup->session));
    if (setup->session.exists && output)
        return error_hint(error_usage("where session '%s' writes is LTTng's own job", setup->name),
                          "choose it with 'lttng create --output DIR'");
    if (setup->session.exists)
        return NULL;
    if (name && !output)
        return error_hint(error_new("there is no LTTng session named '%s'", name),
                          "make it with 'lttng create %s', or have graft do so with -o DIR", name);
    return create(setup, tracing, output, force);
}

// Rules of the user's own are left to decide, with their filters.
static bool has_rules(const struct lttng_listing *session)
{
    vec_each (rule, &session->rules)
        if (rule->is_enabled && (lttng_rule_is_grafts(rule) || strcmp(rule->name, "*") == 0))
            return true;
    return false;
}

static struct error *set_up(struct lttng_setup *setup, const struct tracing *tracing)
{
    struct lttng_listing *session = &setup->session;
    bool wants_all = !has_rules(session) || setup->channel;
    vec_each (command, &tracing->commands) {
        TRY(lttng_rules_apply(session, command));
        wants_all &= command->verb != COMMAND_ENABLE_EVENT || tracing->request.selectors.count;
    }
    if (wants_all) {
        if (!setup->channel)
            setup->channel = arena_strdup(&session->arena, lttng_listing_default_channel(session));
        TRY(lttng_rules_enable(session, setup->channel, ALL_EVENTS));
        setup->has_enabled = true;
    }
    if (!session->is_active)
        TRY(LTTNG_RUN("start", session->name));
    setup->has_started = !session->is_active;
    return NULL;
}

// Stopping is when LTTng tells of the events that it dropped.
static struct error *stop(const char *session)
{
    static const char mark[] = "Warning: ";
    scoped_strbuf said = {0};
    struct error *error = lttng_run((const char *[]){"stop", session, NULL}, &said);
    if (error && error->os_code == ETIMEDOUT)
        return error_hint(error,
                          "a thread may have been killed or have jumped away in the middle of an "
                          "event; the later events of that processor's buffer are then missing");
    TRY(error);
    for (const char *at = strbuf_text(&said); (at = strstr(at, mark));) {
        at += strlen(mark);
        command_say("LTTng: %.*s", (int)strcspn(at, "\n"), at);
    }
    return NULL;
}

static struct error *tear_down(struct lttng_setup *setup)
{
    struct lttng_listing now = {.name = setup->name};
    if (!setup->has_created && !setup->has_enabled && !setup->has_started)
        return NULL;
    TRY(lttng_ctl_list(&now));
    bool exists = now.exists, is_active = now.is_active;
    lttng_listing_fini(&now);
    if (!exists)
        return error_new("LTTng session '%s' ended before the program did", setup->name);
    scoped(error) failure = setup->has_started && is_active ? stop(setup->name) : NULL;
    if (failure)
        command_say_error(failure);
    if (setup->has_created)
        return LTTNG_RUN("destroy", setup->name, failure ? "--no-wait" : NULL);
    if (!setup->has_enabled)
        return NULL;
    return LTTNG_RUN("disable-event", "-u", "-s", setup->name, ALL_EVENTS, "-c", setup->channel);
}

// The program's status matters more than the daemon's fate, so trouble here is only said.
static void end_setup(void *context, bool has_started)
{
    struct lttng_setup *setup = context;
    scoped(error) error = tear_down(setup);
    if (error)
        command_say_error(error);
    if (setup->has_created && !has_started)
        error_free(remove_trace(setup->folder.path));
    if (setup->folder.is_new)
        rmdir(setup->folder.path); // if nothing was written
    folder_fini(&setup->folder);
    lttng_listing_fini(&setup->session);
    free(setup->name);
    free(setup->former_session);
}

struct error *lttng_record(struct tracing *tracing, const struct lttng_choice *choice,
                           const char *output, bool force, int *status)
{
    TRY(check_options(tracing));
    tracing->request.keeps_entries = true;
    struct lttng_setup setup = {.channel = choice->channel, .folder.fd = -1};
    struct error *error = find_session(&setup, tracing, choice->session, output, force);
    error = error ? error : set_up(&setup, tracing);
    if (error) {
        end_setup(&setup, true);
        return error;
    }
    scoped_free char *destination =
        setup.has_created ? xstrdup(setup.folder.path) : xformat("LTTng session '%s'", setup.name);
    struct tracing_run run = {.sink = discard_sink(),
                              .tear_down = end_setup,
                              .context = &setup,
                              .destination = destination,
                              .feeds_lttng = true};
    return tracing_run(tracing, &run, status);
}
