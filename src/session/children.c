#include "session/children.h"

#include "process/descendants.h"
#include "session/agent_requests.h"
#include "session/attach.h"
#include "session/update.h"

enum { MAX_ROUNDS = 8, MAX_EXECS = 4 };

void children_list(const struct session_command *command, struct identities *family)
{
    if (!command->processes.has_children)
        return;
    vec_each (pid, &command->ids[ID_PID].ids)
        vec_push(family, identity_of_process(*pid));
    descendants_add(family);
}

static struct error *enter(struct session *session, struct reporter *reporter,
                           struct identity process)
{
    // One that was forked while graft entered its parent has the pool, but may lack the probes.
    if (state_find_pool(session, process.pid))
        return update_process(session, reporter, process.pid);
    for (int execs = 0;; execs++) {
        struct identity program = identity_of_program(process.pid);
        struct error *error = attach_process(session, reporter, process);
        if (!error || execs == MAX_EXECS || identity_holds(program) || !identity_holds(process))
            return error;
        error_free(error);
    }
}

static struct error *enter_or_report(struct session *session, struct reporter *reporter,
                                     struct identity process)
{
    if (!identity_holds(process))
        return NULL;
    scoped(error) error = enter(session, reporter, process);
    if (error && error->is_usage && !session->is_live)
        return take(error);
    struct proc_status status;
    if (error && proc_is_alive(proc_live_thread(process.pid), &status)) {
        omissions_note_untraced(&session->injector.omissions, process.pid, status.name, error);
        reporter_warn(reporter, take(error));
    }
    return NULL;
}

struct error *children_enter(struct session *session, struct reporter *reporter,
                             struct identities *family)
{
    size_t done = 0;
    for (int round = 0; round < MAX_ROUNDS && done < family->count; round++) {
        for (; done < family->count; done++) {
            TRY(enter_or_report(session, reporter, family->items[done]));
            // Those that are traced already wait for graft at an exec or a dlopen.
            agent_requests_serve(session);
        }
        descendants_add(family);
    }
    return NULL;
}
