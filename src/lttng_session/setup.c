#include "lttng_session/setup.h"

#include "lttng/ctl.h"
#include "lttng/home.h"
#include "lttng/tool.h"
#include "lttng_session/rules.h"
#include "sinks/ctf.h"
#include "sinks/folder.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char ALL_EVENTS[] = TRACEPOINT_PROVIDER ":*";

// What graft has done to the session, and so has to undo.
struct lttng_setup {
    struct reporter *reporter;
    struct lttng_listing session;
    char *name;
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
    enum { SUBBUF_COUNT = 8, FEW_PROCESSORS = 8 };
    uint64_t subbuf_bytes = sysconf(_SC_NPROCESSORS_CONF) <= FEW_PROCESSORS ? 4 << 20 : 1 << 20;
    return lttng_ctl_add_channel(session, channel, subbuf_bytes, SUBBUF_COUNT);
}

// It is no failure if another process has started a daemon in the meantime.
static struct error *start_daemon(struct lttng_listing *session)
{
    scoped(error) error = lttng_tool_start_daemon();
    TRY(lttng_ctl_list(session));
    return session->has_daemon ? NULL : take(error);
}

// Lets commands without -s reach a new session, unless the user has another current session.
static struct error *make_current(const char *name)
{
    scoped_free char *current = lttng_home_current_session();
    scoped_lttng_listing listing = {.name = current};
    if (current)
        TRY(lttng_ctl_list(&listing));
    return listing.exists ? NULL : lttng_home_set_current_session(name);
}

static struct error *create(struct lttng_setup *setup, const struct lttng_setup_options *options)
{
    scoped_free char *path =
        options->output ? xstrdup(options->output) : ctf_default_folder(options->program);
    TRY(claim_folder(&setup->folder, path, options->replaces_trace));
    scoped_free char *absolute = realpath(path, NULL);
    if (!absolute)
        return error_os(errno, "cannot resolve %s", path);
    if (!setup->session.has_daemon)
        TRY(start_daemon(&setup->session));
    TRY(lttng_ctl_create(setup->name, absolute));
    setup->has_created = true;
    reporter_warn(setup->reporter, make_current(setup->name));
    TRY(add_channel(setup->name, setup->channel ? setup->channel : LTTNG_DEFAULT_CHANNEL));
    return lttng_ctl_list(&setup->session);
}

static struct error *find_or_create(struct lttng_setup *setup,
                                    const struct lttng_setup_options *options)
{
    const char *name = options->session, *output = options->output;
    scoped_free char *current = lttng_home_current_session();
    const char *wanted = name || output ? name : current;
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
        TRY(lttng_rules_apply(session, command, setup->reporter));
        wants_all &= command->verb != COMMAND_ENABLE_EVENT || options->has_probes;
    }
    if (wants_all && !lttng_listing_has_rule(session, setup->channel, ALL_EVENTS)) {
        if (!setup->channel)
            setup->channel = lttng_listing_default_channel(session);
        TRY(lttng_ctl_enable_rule(setup->name, setup->channel, ALL_EVENTS));
        setup->has_enabled = true;
    }
    if (!session->is_active)
        TRY(lttng_ctl_start(setup->name));
    setup->has_started = !session->is_active;
    return NULL;
}

static struct error *stop(const char *session)
{
    struct error *error = lttng_ctl_stop(session);
    if (error && error->os_code == ETIMEDOUT)
        return error_hint(error,
                          "a thread may have been killed or have jumped away in the middle of an "
                          "event; the later events of that processor's buffer are then missing");
    return error;
}

// The words are those of `lttng stop`.
static struct error *report_losses(const char *session, struct reporter *reporter)
{
    struct lttng_losses losses;
    TRY(lttng_ctl_count_losses(session, &losses));
    scoped_strbuf text = {0};
    if (losses.discarded_events)
        strbuf_format(&text, "%" PRIu64 " events were discarded", losses.discarded_events);
    if (losses.lost_packets)
        strbuf_format(&text, "%s%" PRIu64 " packets were lost", text.length ? " and " : "",
                      losses.lost_packets);
    if (text.length)
        reporter_say(reporter,
                     "LTTng: %s, please refer to the documentation on channel configuration.",
                     text.bytes);
    return NULL;
}

static struct error *destroy(const char *session, bool waits)
{
    TRY(lttng_ctl_destroy(session, waits));
    scoped_free char *current = lttng_home_current_session();
    return current && strcmp(current, session) == 0 ? lttng_home_set_current_session(NULL) : NULL;
}

static struct error *tear_down(struct lttng_setup *setup)
{
    if (!setup->has_created && !setup->has_enabled && !setup->has_started)
        return NULL;
    scoped_lttng_listing now = {.name = setup->name};
    TRY(lttng_ctl_list(&now));
    if (!now.exists)
        return error_new("LTTng session '%s' ended before the program did", setup->name);
    bool has_stop_failed = false;
    if (setup->has_started && now.is_active) {
        struct error *error = stop(setup->name);
        has_stop_failed = error;
        // A session that takes snapshots overwrites its events by design.
        if (!error && !now.takes_snapshots)
            error = report_losses(setup->name, setup->reporter);
        reporter_warn(setup->reporter, error);
    }
    if (setup->has_created)
        return destroy(setup->name, !has_stop_failed);
    return setup->has_enabled ? lttng_ctl_disable_rule(setup->name, setup->channel, ALL_EVENTS)
                              : NULL;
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
