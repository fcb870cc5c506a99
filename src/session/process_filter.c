#include "session/process_filter.h"

#include "process/descendants.h"
#include "process/readiness.h"

enum { MAX_GENERATIONS = 64, MEMBERS_KEPT = 4096 };

static void note_existing(struct process_filter *process_filter)
{
    scoped_vec struct pids pids = {0};
    proc_list_processes(&pids);
    vec_each (pid, &pids)
        identities_put(&process_filter->existing, identity_of_program(*pid));
}

static void add_descendants(struct process_filter *process_filter)
{
    scoped_vec struct identities family = {0};
    vec_each (process, &process_filter->named)
        vec_push(&family, *process);
    descendants_add(&family);
    vec_each (member, &family)
        identities_put(&process_filter->members, *member);
}

struct error *process_filter_new(const struct pids *pids, const struct process_choice *choice,
                                 struct process_filter **out)
{
    scoped(process_filter) process_filter = xcalloc(1, sizeof *process_filter);
    process_filter->start_time = identity_start_time_now();
    TRY(process_matcher_init(&process_filter->matcher, choice));
    vec_each (pid, pids) {
        vec_push(&process_filter->named, identity_of_process(*pid));
        identities_put(&process_filter->members, *vec_last(&process_filter->named));
    }
    if (choice->has_children)
        add_descendants(process_filter);
    if (choice->is_new_only)
        note_existing(process_filter);
    *out = take(process_filter);
    return NULL;
}

void process_filter_free(struct process_filter *process_filter)
{
    vec_fini(&process_filter->named);
    process_matcher_fini(&process_filter->matcher);
    identities_fini(&process_filter->members);
    identities_fini(&process_filter->existing);
    free(process_filter);
}

// A worker that an old server forks is part of that server.
static bool is_old(const struct process_filter *process_filter, struct identity program)
{
    struct proc_status status;
    for (int generation = 0; process_filter->existing.count && generation < MAX_GENERATIONS;
         generation++) {
        if (identities_cover(&process_filter->existing, program))
            return true;
        if (!readiness_has_not_executed(program.pid) ||
            error_discard(proc_status(program.pid, &status)))
            break;
        struct identity parent = identity_of_program(status.parent);
        if (parent.program != program.program) // it has only adopted the process
            break;
        program = parent;
    }
    return false;
}

// One that the session is in already may have changed its user, as under `graft run --user`.
static bool matches(const struct process_filter *process_filter, pid_t pid, bool is_in_session)
{
    if (!process_matcher_matches(&process_filter->matcher, pid, is_in_session))
        return false;
    struct identity program = identity_of_program(pid);
    return !identity_is_graft(program) && !is_old(process_filter, program);
}

bool process_filter_matches(const struct process_filter *process_filter, pid_t pid)
{
    return matches(process_filter, pid, false);
}

static bool has_member_ancestor(const struct process_filter *process_filter,
                                struct identity process)
{
    struct proc_status status;
    for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
        if (process.start_time < process_filter->start_time ||
            error_discard(proc_status(process.pid, &status)))
            return false;
        process = identity_of_process(status.parent);
        if (identities_cover(&process_filter->members, process))
            return true;
    }
    return false;
}

// An orphan has no way back to its parent but the pool that it was born with.
static bool has_members_pool(const struct process_filter *process_filter, struct identity process,
                             pid_t pool_owner)
{
    const struct identity *member = map_get(&process_filter->members, (uint64_t)pool_owner);
    if (!member || pool_owner == process.pid || process.start_time < process_filter->start_time)
        return false;
    uint64_t start_time = proc_start_time(pool_owner);
    return !start_time || start_time == member->start_time;
}

bool process_filter_includes(struct process_filter *process_filter, struct identity process,
                             pid_t pool_owner, bool follows_children)
{
    if (identities_cover(&process_filter->members, process))
        return true;
    if (!matches(process_filter, process.pid, pool_owner != 0) &&
        !(follows_children && (has_members_pool(process_filter, process, pool_owner) ||
                               has_member_ancestor(process_filter, process))))
        return false;
    if (process_filter->members.count >= MEMBERS_KEPT)
        identities_forget_dead(&process_filter->members);
    process.program = 0;
    identities_put(&process_filter->members, process);
    return true;
}
