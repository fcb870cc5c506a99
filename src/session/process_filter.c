#include "session/process_filter.h"

#include "process/readiness.h"

enum { MAX_GENERATIONS = 64, MEMBERS_KEPT = 4096 };

static void note_elders(struct audience *audience)
{
    scoped_vec struct pids pids = {0};
    proc_list_processes(&pids);
    vec_each (pid, &pids)
        identities_put(&audience->elders, identity_of_program(*pid));
}

struct error *audience_new(const struct pids *pids, const struct process_choice *choice,
                           struct audience **out)
{
    scoped(audience) audience = xcalloc(1, sizeof *audience);
    audience->start_time = identity_start_time_now();
    TRY(chooser_init(&audience->chooser, choice));
    vec_each (pid, pids) {
        vec_push(&audience->named, identity_of_process(*pid));
        identities_put(&audience->members, *vec_last(&audience->named));
    }
    if (choice->is_new_only)
        note_elders(audience);
    *out = take(audience);
    return NULL;
}

void audience_free(struct audience *audience)
{
    vec_fini(&audience->named);
    chooser_fini(&audience->chooser);
    identities_fini(&audience->members);
    identities_fini(&audience->elders);
    free(audience);
}

// A worker that an old server forks is part of that server.
static bool is_old(const struct audience *audience, struct identity program)
{
    struct proc_status status;
    for (int generation = 0; audience->elders.count && generation < MAX_GENERATIONS; generation++) {
        if (identities_cover(&audience->elders, program))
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
static bool seeks(const struct audience *audience, pid_t pid, bool is_in_session)
{
    if (!chooser_matches(&audience->chooser, pid, is_in_session))
        return false;
    struct identity program = identity_of_program(pid);
    return !identity_is_graft(program) && !is_old(audience, program);
}

bool audience_seeks(const struct audience *audience, pid_t pid)
{
    return seeks(audience, pid, false);
}

static bool has_member_ancestor(const struct audience *audience, struct identity process)
{
    struct proc_status status;
    for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
        if (process.start_time < audience->start_time ||
            error_discard(proc_status(process.pid, &status)))
            return false;
        process = identity_of_process(status.parent);
        if (identities_cover(&audience->members, process))
            return true;
    }
    return false;
}

// An orphan has no way back to its parent but the pool that it was born with.
static bool is_heir(const struct audience *audience, struct identity process, pid_t founder)
{
    const struct identity *member = map_get(&audience->members, (uint64_t)founder);
    if (!member || founder == process.pid || process.start_time < audience->start_time)
        return false;
    uint64_t start_time = proc_start_time(founder);
    return !start_time || start_time == member->start_time;
}

bool audience_includes(struct audience *audience, struct identity process, pid_t founder,
                       bool follows_children)
{
    if (identities_cover(&audience->members, process))
        return true;
    if (!seeks(audience, process.pid, founder != 0) &&
        !(follows_children &&
          (is_heir(audience, process, founder) || has_member_ancestor(audience, process))))
        return false;
    if (audience->members.count >= MEMBERS_KEPT)
        identities_forget_dead(&audience->members);
    process.program = 0;
    identities_put(&audience->members, process);
    return true;
}
