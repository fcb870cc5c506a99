#include "control/process_options.h"

#include <limits.h>
#include <pwd.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

struct error *process_options_add_ids(struct pids *ids, const char *list)
{
    scoped_free char *copy = xstrdup(list);
    for (char *rest = copy, *word; (word = strsep(&rest, ", \n"));) {
        uint64_t id;
        if (!*word && ids->count)
            continue;
        TRY(options_number(word, 1, INT_MAX, &id));
        vec_push(ids, (pid_t)id);
    }
    return NULL;
}

static struct error *add_process_name(void *choice, const char *value)
{
    if (!*value || strchr(value, '/'))
        return error_hint(error_usage("'%s' is not the name of a process", value),
                          "--path chooses processes by their file");
    vec_push(&((struct process_choice *)choice)->names, value);
    return NULL;
}

static struct error *add_path(void *choice, const char *value)
{
    vec_push(&((struct process_choice *)choice)->paths, value);
    return *value ? NULL : error_usage("the path is empty");
}

static struct error *add_uids(void *choice, const char *list)
{
    scoped_free char *copy = xstrdup(list);
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        if (strcmp(word, "all") == 0) {
            ((struct process_choice *)choice)->is_of_any_user = true;
            continue;
        }
        uint64_t uid;
        if (error_discard(options_number(word, 0, UINT32_MAX - 1, &uid))) {
            const struct passwd *account = getpwnam(word);
            if (!account)
                return error_usage("'%s' is neither a uid nor the name of a user", word);
            uid = account->pw_uid;
        }
        if (geteuid() != 0 && uid != geteuid())
            return error_hint(error_new("the processes of %s belong to another user", word),
                              "run graft as that user, or as root");
        vec_push(&((struct process_choice *)choice)->uids, (uid_t)uid);
    }
    return NULL;
}

static struct error *add_variable(void *choice, const char *value)
{
    if (*value == '=' || !strchr(value, '='))
        return error_usage("'%s' is not KEY=VALUE", value);
    vec_push(&((struct process_choice *)choice)->environment, value);
    return NULL;
}

static const struct option_row process_rows[] = {
    {"children", 0, NULL, "With -p: also the descendants that exist already", NULL,
     offsetof(struct process_choice, has_children)},
    {"processname", 0, "NAME", "Your processes of that name", add_process_name, 0},
    {"path", 0, "FILE", "Your processes that run or load that file", add_path, 0},
    {"uid", 0, "USER,...", "Those of these users instead, or of all; for root", add_uids, 0},
    {"env", 0, "KEY=VALUE", "Only those that started with this in their environment", add_variable,
     0},
    {"new-only", 0, NULL, "Only those that start from now on", NULL,
     offsetof(struct process_choice, is_new_only)},
    {0},
};

const struct option_group process_options = {"Processes, now and later", process_rows};

struct error *process_options_check(const struct process_choice *choice, const struct pids *pids)
{
    if (choice->has_children && !pids->count)
        return error_hint(error_usage("--children needs -p"),
                          "a command's children are followed anyway; --processname and --path "
                          "take a service's workers with --uid all");
    if (!process_choice_is_given(choice) && (choice->uids.count || choice->is_of_any_user ||
                                             choice->environment.count || choice->is_new_only))
        return error_usage("--uid, --env and --new-only narrow --processname or --path");
    return NULL;
}
