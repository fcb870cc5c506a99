#include "session/causes.h"

#include "base/clock.h"
#include "expr/syntax.h"
#include "kernel/classes.h"
#include "session/discovery.h"
#include "session/left_out.h"
#include "session/misses.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

struct finished_run {
    struct session *session;
    const struct event_totals *totals;
    struct strings *sentences;
    size_t probe_count; // that were in place
    bool is_empty;
};

static PRINTF_LIKE(2) void say(const struct finished_run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vec_push(run->sentences, arena_vformat(&run->session->injector.arena, format, arguments));
    va_end(arguments);
}

// The name of a traced executable that one of the globs matches, or NULL.
static const char *find_program(const struct finished_run *run, const char *const *globs,
                                size_t count, bool only_last)
{
    const char *found = NULL;
    vec_each (object, &run->session->injector.objects) {
        if (!(*object)->role.is_main)
            continue;
        const char *name = image_facts((*object)->image)->name;
        found = only_last ? NULL : found;
        for (size_t i = 0; i < count; i++)
            found = fnmatch(globs[i], name, 0) == 0 ? name : found;
    }
    return found;
}

static const char *noun_of(const struct finished_run *run)
{
    return run->session->injector.site_count ? "hit" : "call";
}

// The options that narrow what the probes keep.
struct narrowing {
    const char *filter; // the first
    bool has_other_filters, has_callers, has_under, has_prune;
};

static void narrow(struct narrowing *narrowing, const struct probe_settings *settings,
                   const struct scope_patterns *scopes)
{
    vec_each (filter, &settings->filters) {
        narrowing->filter = narrowing->filter ? narrowing->filter : *filter;
        narrowing->has_other_filters |= strcmp(narrowing->filter, *filter) != 0;
    }
    narrowing->has_callers |= settings->callers.count;
    narrowing->has_under |= scopes[SCOPE_UNDER].texts.count;
    narrowing->has_prune |= scopes[SCOPE_PRUNE].texts.count;
}

static struct narrowing find_narrowing(const struct finished_run *run)
{
    const struct event_rule_store *store = &run->session->store;
    struct narrowing narrowing = {0};
    narrow(&narrowing, &store->base->common, store->base->scopes);
    vec_each (event, &store->events)
        vec_each (selector, &(*event)->request.selectors)
            narrow(&narrowing, &selector->settings, selector->scopes);
    return narrowing;
}

static void patterns_missed(const struct finished_run *run)
{
    if (run->session->process_count)
        misses_list_all(run->session, run->sentences);
}

static void program_is_simulated(const struct finished_run *run)
{
    static const char *const valgrind[] = {"*-amd64-linux", "valgrind.bin"};
    static const char *const emulators[] = {"qemu-x86_64", "qemu-x86_64-static"};
    const char *host = find_program(run, valgrind, COUNT_OF(valgrind), false)
                           ? "valgrind"
                           : find_program(run, emulators, COUNT_OF(emulators), false);
    if (host)
        say(run,
            "%s runs the program on a simulated processor, where graft sees none of its calls; "
            "trace it without %s",
            host, host);
}

static void program_is_interpreted(const struct finished_run *run)
{
    static const char *const interpreters[] = {"python*", "perl*", "ruby*", "php*", "lua*",
                                               "node",    "java",  "bash",  "dash"};
    const char *name = find_program(run, interpreters, COUNT_OF(interpreters), true);
    if (name && !run->probe_count && run->sentences->count)
        say(run,
            "graft sees the machine code of %s, and not the functions of what that interprets; "
            "'graft list --sdt %s' shows the probes that it may have for those",
            name, name);
}

static void children_were_not_followed(const struct finished_run *run)
{
    if (!run->session->options.follows_children && run->session->process_count)
        say(run, "if a child makes the calls, leave out --no-follow");
}

// The C library makes many of them with no call of the function of that name.
static void name_is_a_system_call(const struct finished_run *run)
{
    if (run->totals->filtered || run->totals->too_quick || run->session->left_out->counted.count ||
        !run->session->process_count || kernel_is_wanted(&run->session->options.kernel))
        return;
    vec_each (event, &run->session->store.events) {
        vec_each (selector, &(*event)->request.selectors) {
            const char *name = selector->text;
            if (selector->kind != SELECTOR_FUNCTION || !islower((unsigned char)*name) ||
                strpbrk(name, "*?[,") || strcmp(name, "all") == 0 ||
                error_discard(kernel_classes_check(&(struct strings){.items = &name, .count = 1})))
                continue;
            say(run, "-f traces functions; the system call %s is --syscall %s", name, name);
            return;
        }
    }
}

static void no_event_was_enabled(const struct finished_run *run)
{
    const struct session *session = run->session;
    if (!session->store.events.count && session->store.base->has_no_default &&
        !kernel_is_wanted(&session->options.kernel))
        say(run, "no event was enabled; 'graft enable-event' adds one to a running session");
}

static void children_existed(const struct finished_run *run)
{
    const struct left_out_group *children = &run->session->left_out->children;
    scoped_free char *sentence = children->count ? left_out_describe_children(children) : NULL;
    if (sentence)
        say(run, "%s", sentence);
}

static void other_users_matched(const struct finished_run *run)
{
    const struct left_out_group *strangers = &run->session->left_out->strangers;
    scoped_free char *sentence = strangers->count ? left_out_describe_strangers(strangers) : NULL;
    if (sentence)
        say(run, "%s", sentence);
}

static void no_process_matched(const struct finished_run *run)
{
    const struct session *session = run->session;
    if (session->process_count || session->discovery->missed_count ||
        session->injector.omissions.untraced.count)
        return;
    if (session->discovery->process_filters.count)
        say(run, "no matching process was traced; 'ps -eo pid,user,comm' lists the names%s",
            geteuid() ? "" : ", and --uid all takes those of other users");
    else if (session->store.events.count && !run->sentences->count)
        say(run, "the session was in no process; give an event --pid, --processname or --path, or "
                 "start a program with 'graft run'");
}

static void no_thread_had_the_name(const struct finished_run *run)
{
    if (run->session->config.thread_filter.names.count &&
        !__atomic_load_n(&run->session->has_met_thread_name, __ATOMIC_RELAXED))
        say(run, "no thread with an event had a name that --thread-name matches; 'ps -L -o "
                 "tid,comm PID' lists the names");
}

static void filter_rejected_all(const struct finished_run *run)
{
    uint64_t count = run->totals->filtered;
    struct narrowing narrowing = find_narrowing(run);
    if (!count || !narrowing.filter)
        return;
    bool is_all = count > 1 && !run->totals->too_quick && !narrowing.has_callers &&
                  !narrowing.has_under && !narrowing.has_prune;
    scoped_free char *culprit = narrowing.has_other_filters ? xstrdup("the filters")
                                : strcmp(narrowing.filter, FAILED_FILTER) == 0
                                    ? xstrdup("--failed")
                                    : xformat("--filter '%s'", narrowing.filter);
    say(run, "%s rejected %s%" PRIu64 " %s%s; leave %s out to see their values", culprit,
        is_all ? "all " : "", count, noun_of(run), plural_s(count),
        narrowing.has_other_filters ? "them" : "it");
}

// Among several functions, the calls of those with types hide that the others' are missing.
static void filter_lacked_a_cast(const struct finished_run *run)
{
    if (!run->totals->filtered || (!run->is_empty && run->probe_count < 2))
        return;
    size_t known = run->sentences->count;
    vec_each (cached, &run->session->plans.plans)
        if (run->sentences->count == known)
            plan_list_missing_casts((*cached)->probes.plan, run->sentences);
}

static void tail_calls_went_unjudged(const struct finished_run *run)
{
    uint64_t count = run->totals->unjudged_tail_calls;
    if (count)
        say(run,
            "--failed and filters on the result did not judge %" PRIu64 " tail call%s of traced "
            "functions, as a tail call is kept or dropped with its caller; leave the caller "
            "untraced to filter it",
            count, plural_s(count));
}

static void all_were_quick(const struct finished_run *run)
{
    uint64_t count = run->totals->too_quick, longest_ns = run->totals->longest_quick_ns;
    bool is_in_ms = longest_ns >= NS_PER_MS;
    if (count)
        say(run,
            "--slower-than dropped %s%" PRIu64 " call%s; the longest took %.1f %s, so lower it",
            count > 1 && !run->totals->filtered ? "all " : "", count, plural_s(count),
            (double)longest_ns / (is_in_ms ? NS_PER_MS : 1000), is_in_ms ? "ms" : "us");
}

static void no_kernel_event(const struct finished_run *run)
{
    const struct kernel_request *kernel = &run->session->options.kernel;
    if (!kernel_is_wanted(kernel) || !run->session->process_count)
        return;
    if (kernel->slower_than_ns)
        say(run, "no chosen kernel event took as long as --slower-than asks; lower it");
    else if (kernel->syscalls.count && kernel->keeps_failed)
        say(run, "none of those system calls failed; without --failed, all are shown");
    else if (kernel->syscalls.count)
        say(run, "none of those system calls was made; --syscall all shows which are");
    else
        say(run, "no traced thread left the CPU and came back");
}

static void calls_were_narrowed(const struct finished_run *run)
{
    struct narrowing narrowing = find_narrowing(run);
    const struct session *session = run->session;
    const char *option = narrowing.has_callers                            ? "--called-from"
                         : narrowing.has_under                            ? "--under"
                         : narrowing.has_prune                            ? "--prune"
                         : session->config.thread_filter.first_tids.count ? "--tid"
                         : session->config.thread_filter.names.count      ? "--thread-name"
                         : session->has_tracked                           ? "track"
                                                                          : NULL;
    if (option && run->probe_count)
        say(run, "the probes were in place, but nothing that %s keeps reached them; try without it",
            option);
}

static void probes_were_not_hit(const struct finished_run *run)
{
    const struct session *session = run->session;
    if (!run->probe_count)
        return;
    bool has_failed = session->outcome.has_command_ended && session->outcome.command_status;
    say(run, "the probes were in place, but nothing reached them%s",
        !session->options.command
            ? "; a call counts only if it begins while graft is attached, so give the process work"
        : has_failed ? ", and the command failed"
                     : "; with no probe option, graft shows which of the program's functions run");
    misses_list_silences(session, run->sentences);
}

enum occasion {
    ALWAYS,
    IF_EMPTY,
    IF_UNEXPLAINED, // it is empty, and nothing says why the probes that were in place kept nothing
};

static const struct {
    void (*explain)(const struct finished_run *run);
    enum occasion occasion;
    bool is_conclusive; // no guess need follow it
} causes[] = {
    {patterns_missed, ALWAYS, false},
    {program_is_simulated, ALWAYS, true},
    {program_is_interpreted, IF_EMPTY, true},
    {no_event_was_enabled, IF_EMPTY, true},
    {children_existed, IF_EMPTY, true},
    {other_users_matched, IF_EMPTY, true},
    {no_process_matched, ALWAYS, true},
    {no_thread_had_the_name, ALWAYS, true},
    {filter_rejected_all, IF_EMPTY, true},
    {filter_lacked_a_cast, ALWAYS, true},
    {tail_calls_went_unjudged, ALWAYS, false},
    {all_were_quick, IF_EMPTY, true},
    {no_kernel_event, IF_EMPTY, false},
    {calls_were_narrowed, IF_UNEXPLAINED, true},
    {probes_were_not_hit, IF_UNEXPLAINED, true},
    {name_is_a_system_call, IF_EMPTY, false},
    {children_were_not_followed, IF_EMPTY, false},
};

void causes_list(struct session *session, const struct event_totals *totals,
                 struct strings *sentences)
{
    const struct injector *injector = &session->injector;
    // An exception or a longjmp is an event too, even if it leaves no traced call.
    bool has_other_events = injector->site_count || kernel_is_wanted(&session->options.kernel);
    // Only LTTng knows what it has taken, and a loss has its own explanation.
    bool is_known =
        !session->options.feeds_lttng && !totals->lost && !session->outcome.has_given_up_output;
    struct finished_run run = {
        .session = session,
        .totals = totals,
        .sentences = sentences,
        .probe_count = injector->function_count + injector->site_count,
        .is_empty = is_known && !totals->calls && !(has_other_events && totals->events),
    };
    bool is_explained = false;
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        size_t known = sentences->count;
        if (causes[i].occasion == ALWAYS ||
            (run.is_empty && (causes[i].occasion == IF_EMPTY || !is_explained)))
            causes[i].explain(&run);
        is_explained |= causes[i].is_conclusive && sentences->count > known;
    }
}
