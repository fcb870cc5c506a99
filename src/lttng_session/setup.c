#include "lttng_session/setup.h"

#include "lttng_session/rules.h"
#include "sinks/ctf.h"
#include "sinks/folder.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char ALL_EVENTS[] = TRACEPOINT_PROVIDER ":*";

// What graft has done to the session, and so has to undo.
struct lttng_setup {
    struct reporter *reporter;
    struct lttng_listing session;
    char *name, *former_session;
    struct folder folder;
    const char *channel;
    bool has_created, has_enabled, has_started;
};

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

static struct error *create(struct lttng_setup *setup, const struct lttng_setup_options *options)
{
    scoped_free char *path =
        options->output ? xstrdup(options->output) : ctf_default_folder(options->program);
    TRY(claim_folder(&setup->folder, path, options->replaces_trace));
    scoped_free char *absolute = realpath(path, NULL);
    TRY(LTTNG_RUN("create", setup->name, "--output", absolute ? absolute : path));
    setup->has_created = true;
    if (setup->former_session)
        error_free(LTTNG_RUN("set-session", setup->former_session)); // it may be gone
    TRY(add_channel(setup->name, setup->channel ? setup->channel : LTTNG_DEFAULT_CHANNEL));
    return lttng_ctl_list(&setup->session);
}

static struct error *find_or_create(struct lttng_setup *setup,
                                    const struct lttng_setup_options *options)
{
    const char *name = options->session, *output = options->output;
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
    return create(setup, options);
}

// If the user has enabled rules for graft's events, a rule for all would bypass their filters.
static bool has_rules(const struct lttng_listing *session)
{
    vec_each (rule, &session->rules)
        if (rule->is_enabled && (lttng_rule_is_grafts(rule) || strcmp(rule->name, "*") == 0))
            return true;
    return false;
}

static struct error *enable_and_start(struct lttng_setup *setup,
                                      const struct lttng_setup_options *options)
{
    struct lttng_listing *session = &setup->session;
    bool wants_all = !has_rules(session) || setup->channel;
    vec_each (command, options->script) {
        TRY(lttng_rules_apply(session, command));
        wants_all &= command->verb != COMMAND_ENABLE_EVENT || options->has_probes;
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
static struct error *stop(const char *session, struct reporter *reporter)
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
        reporter_say(reporter, "LTTng: %.*s", (int)strcspn(at, "\n"), at);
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
    struct error *error =
        setup->has_started && is_active ? stop(setup->name, setup->reporter) : NULL;
    bool is_flushed = !error;
    reporter_warn(setup->reporter, error);
    if (setup->has_created)
        return LTTNG_RUN("destroy", setup->name, is_flushed ? NULL : "--no-wait");
    if (!setup->has_enabled)
        return NULL;
    return LTTNG_RUN("disable-event", "-u", "-s", setup->name, ALL_EVENTS, "-c", setup->channel);
}

void lttng_setup_end(struct lttng_setup *setup, bool keeps_trace)
{
    reporter_warn(setup->reporter, tear_down(setup));
    if (setup->has_created && !keeps_trace)
        error_free(remove_trace(setup->folder.path));
    if (setup->folder.is_new)
        rmdir(setup->folder.path); // if nothing was written
    folder_fini(&setup->folder);
    lttng_listing_fini(&setup->session);
    free(setup->name);
    free(setup->former_session);
    free(setup);
}

struct error *lttng_setup_new(const struct lttng_setup_options *options, struct reporter *reporter,
                              struct lttng_setup **out)
{
    struct lttng_setup *setup = xcalloc(1, sizeof *setup);
    *setup =
        (struct lttng_setup){.reporter = reporter, .channel = options->channel, .folder.fd = -1};
    struct error *error = find_or_create(setup, options);
    if (!error)
        error = enable_and_start(setup, options);
    if (error)
        lttng_setup_end(setup, true);
    else
        *out = setup;
    return error;
}

char *lttng_setup_destination(const struct lttng_setup *setup)
{
    return setup->has_created ? xstrdup(setup->folder.path)
                              : xformat("LTTng session '%s'", setup->name);
}
