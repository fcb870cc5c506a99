#include "session/left_out.h"

#include "process/descendants.h"
#include "session/state.h"

#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

struct left_out *left_out_new(void)
{
    return xcalloc(1, sizeof(struct left_out));
}

void left_out_free(struct left_out *left_out)
{
    map_fini(&left_out->counted);
    free(left_out);
}

static bool is_traced(struct session *session, struct process_filter *filter, pid_t pid)
{
    const struct shared_pool *pool = state_find_pool(session, pid);
    return pool && (!filter || process_filter_includes(filter, identity_of_program(pid),
                                                       pool->first_pid, true));
}

static void count_in(struct left_out_group *group, const struct proc_status *status)
{
    if (group->count++)
        return;
    group->pid = status->pid;
    group->uid = status->real_uid;
    snprintf(group->name, sizeof group->name, "%.15s", status->name);
}

// `news` are those to tell of now.
static void add(struct session *session, struct left_out_group *group, struct left_out_group *news,
                pid_t pid)
{
    struct proc_status status;
    if (map_get(&session->left_out->counted, (uint64_t)pid) || !proc_is_alive(pid, &status))
        return;
    map_put(&session->left_out->counted, (uint64_t)pid, session);
    count_in(group, &status);
    count_in(news, &status);
}

static void survey_children(struct session *session, struct reporter *reporter,
                            struct process_filter *filter)
{
    scoped_vec struct identities family = {0};
    scoped_map programs = {0};
    vec_each (process, filter ? &filter->named : &session->first_processes) {
        vec_push(&family, *process);
        map_put(&programs, identity_of_program(process->pid).program, session);
    }
    size_t named = family.count;
    if (!named || !session->options.follows_children ||
        (filter ? filter->matcher.choice.has_children : session->first_family.count))
        return;
    descendants_add(&family);
    struct left_out_group news = {0};
    bool has_workers = false;
    for (size_t i = named; i < family.count; i++) {
        pid_t pid = family.items[i].pid;
        if (pid == session->outcome.command_pid || is_traced(session, filter, pid))
            continue;
        add(session, &session->left_out->children, &news, pid);
        has_workers |= map_get(&programs, identity_of_program(pid).program) != NULL;
    }
    scoped_free char *sentence =
        has_workers && news.count ? left_out_describe_children(&news) : NULL;
    if (sentence)
        reporter_say(reporter, "%s", sentence);
}

static void survey_strangers(struct session *session, struct reporter *reporter,
                             struct process_filter *filter, bool is_of_event)
{
    const struct process_choice *choice = filter ? &filter->matcher.choice : NULL;
    if (!choice || !process_choice_is_given(choice) || choice->uids.count ||
        choice->is_of_any_user || choice->is_new_only)
        return;
    scoped_vec struct pids pids = {0};
    proc_list_processes(&pids);
    struct left_out_group news = {0};
    vec_each (pid, &pids)
        if (process_matcher_matches(&filter->matcher, *pid, true) &&
            !process_matcher_matches(&filter->matcher, *pid, false) &&
            !is_traced(session, is_of_event ? filter : NULL, *pid))
            add(session, &session->left_out->strangers, &news, *pid);
    // An ordinary user seldom means what others run.
    scoped_free char *sentence =
        news.count && !geteuid() ? left_out_describe_strangers(&news) : NULL;
    if (sentence)
        reporter_say(reporter, "%s", sentence);
}

void left_out_survey(struct session *session, struct reporter *reporter,
                     struct process_filter *filter)
{
    survey_children(session, reporter, filter);
    survey_strangers(session, reporter, filter ? filter : session->command_line_filter, filter);
}

char *left_out_describe_children(const struct left_out_group *group)
{
    if (group->count == 1)
        return xformat("%s (process %d) is a child that existed already, so it is left out; "
                       "--children takes it too",
                       group->name, group->pid);
    return xformat("%s (process %d) and %zu more are descendants that existed already, so they are "
                   "left out; --children takes them too",
                   group->name, group->pid, group->count - 1);
}

char *left_out_describe_strangers(const struct left_out_group *group)
{
    const struct passwd *account = getpwuid(group->uid);
    scoped_free char *user = account ? xstrdup(account->pw_name) : xformat("uid %u", group->uid);
    const char *remedy =
        geteuid() ? "run graft as root, with --uid all" : "--uid all takes every user's";
    if (group->count == 1)
        return xformat("%s (process %d) matches, but is left out since it belongs to %s; %s",
                       group->name, group->pid, user, remedy);
    return xformat("%zu matching processes are left out since they belong to other users, as %s "
                   "(process %d) does to %s; %s",
                   group->count, group->name, group->pid, user, remedy);
}
