#include "session/state.h"

#include "arch/host.h"
#include "base/clock.h"

#include <unistd.h>

struct shared_pool *state_find_pool(const struct session *session, pid_t pid)
{
    scoped_maps maps = {0};
    if (session->injector.pools.count && pid != getpid())
        target_read_maps(pid, &maps);
    vec_each (mapping, &maps) {
        struct shared_pool *pool = injector_find_pool(&session->injector, mapping->inode);
        if (pool && target_is_pool(mapping, pool->inode))
            return pool;
    }
    return NULL;
}

void state_list_processes(const struct session *session, struct pids *pids)
{
    pids->count = 0;
    if (session->injector.pools.count)
        proc_list_processes(pids);
    size_t kept = 0;
    vec_each (pid, pids)
        if (state_find_pool(session, *pid))
            pids->items[kept++] = *pid;
    pids->count = kept;
}

void state_list_events(struct session *session, pid_t pid, struct event_rule_list *events)
{
    bool has_filters = session->store.process_filters.count;
    struct identity program = {.pid = pid};
    if (has_filters || session->before_exec.count)
        program = identity_of_program(pid);
    if (identities_cover(&session->before_exec, program))
        return;
    const struct shared_pool *pool = has_filters ? state_find_pool(session, pid) : NULL;
    vec_each (event, &session->config.rules.events)
        if (!(*event)->process_filter ||
            process_filter_includes((*event)->process_filter, program, pool ? pool->first_pid : 0,
                                    session->options.follows_children))
            vec_push(events, *event);
}

void state_join_process_filters(struct session *session, pid_t pid)
{
    scoped_vec struct event_rule_list events = {0};
    state_list_events(session, pid, &events);
}

struct error *state_get_plan(struct session *session, pid_t pid, struct object_probes **probes)
{
    scoped_vec struct event_rule_list events = {0};
    state_list_events(session, pid, &events);
    return plan_cache_get(&session->plans, &session->injector, &session->config.rules, &events, pid,
                          probes);
}

struct error *state_plan_modules(struct session *session, const struct target *target,
                                 struct modules *modules)
{
    struct object_probes *probes;
    struct error *first = state_get_plan(session, target->pid, &probes);
    scoped(error) second = modules_plan(&session->injector, probes, target, modules);
    modules_report(modules, &session->injector);
    return first ? first : take(second);
}

struct agent_settings state_agent_settings(const struct session *session)
{
    const struct session_options *options = &session->options;
    const struct clock_sync *clock = consumer_clock(session->consumer);
    return (struct agent_settings){
        .kept_buffers = options->geometry.spare_buffers,
        .on_full = (uint8_t)options->geometry.on_full,
        .clock = clock->uses_counter ? AGENT_CLOCK_COUNTER : AGENT_CLOCK_VDSO,
        .follows_children = options->follows_children,
        .has_thread_filter = session->filters_threads,
        .reports_loads = true,
        .feeds_lttng = options->feeds_lttng,
        .vectors = host_vectors(),
        .ticks_per_ms = clock_sync_ticks_per_ms(clock),
        .ns_per_tick = clock_sync_ns_per_tick(clock),
    };
}

void state_note_late_scopes(struct session *session)
{
    vec_push(&session->injector.notes,
             "--under and --prune go by the calls that begin from now on; a thread that is in one "
             "of their functions already counts as outside it");
}

void state_say_notes(struct session *session, struct reporter *reporter)
{
    vec_each (note, &session->injector.notes)
        reporter_say_once(reporter, *note);
    session->injector.notes.count = 0;
}

static void count_into(struct strbuf *text, size_t count, const char *noun)
{
    strbuf_format(text, "%zu %s%s", count, noun, plural_s(count));
}

void state_go_live(struct session *session)
{
    enum { MOST_NAMES = 3 };
    const struct injector *injector = &session->injector;
    struct reporter *reporter = session->options.reporter;
    session->is_live = true;
    session->live_ns = clock_now_ns();
    consumer_note_live(session->consumer, session->live_ns);
    scoped_strbuf line = {0};
    if (injector->function_count || !injector->site_count)
        count_into(&line, injector->function_count, "function");
    if (injector->site_count) {
        strbuf_add(&line, line.length ? " and " : "");
        count_into(&line, injector->site_count, "probe");
    }
    size_t named = 0;
    vec_each (object, &injector->objects)
        if ((*object)->is_counted && (*object)->function_count + (*object)->site_count &&
            named++ < MOST_NAMES)
            strbuf_format(&line, "%s%s", named == 1 ? " in " : ", ",
                          image_facts((*object)->image)->name);
    if (named > MOST_NAMES)
        strbuf_format(&line, " and %zu more", named - MOST_NAMES);
    state_say_notes(session, reporter);
    if (kernel_is_wanted(&session->options.kernel))
        reporter_say(reporter, "tracing %s%skernel events", named ? line.bytes : "",
                     named ? ", and " : "");
    else
        reporter_say(reporter, "tracing %s%s", line.bytes, named ? "" : " so far");
}

bool state_has_command(const struct session *session)
{
    return session->outcome.command_pid && !session->outcome.has_command_ended;
}

uint64_t state_end_ns(const struct session *session)
{
    enum { GRACE_NS = 200 * NS_PER_MS }; // for a command that got the same signal as graft
    uint64_t end_ns = UINT64_MAX;
    if (session->options.duration_ns && session->is_live)
        end_ns = session->live_ns + session->options.duration_ns;
    uint64_t signal_end_ns = session->signalled_ns + (state_has_command(session) ? GRACE_NS : 0);
    return session->outcome.ending_signal && signal_end_ns < end_ns ? signal_end_ns : end_ns;
}
