#include "session/thread_filter.h"

#include <fnmatch.h>
#include <string.h>

static const char *const kind_names[] = {
    [ID_PID] = "pid", [ID_VPID] = "vpid", [ID_TID] = "tid", [ID_VTID] = "vtid"};

static void copy_tracker(struct tracker *copy, const struct tracker *tracker)
{
    *copy = (struct tracker){.others = tracker->others};
    vec_each (entry, tracker)
        vec_push(copy, *entry);
}

void thread_filter_copy(struct thread_filter *copy, const struct thread_filter *filter)
{
    copy_tracker(&copy->processes, &filter->processes);
    copy_tracker(&copy->threads, &filter->threads);
    copy->first_tids = (struct pids){0};
    vec_each (tid, &filter->first_tids)
        vec_push(&copy->first_tids, *tid);
    copy->names = (struct strings){0};
    vec_each (glob, &filter->names)
        vec_push(&copy->names, *glob);
    copy->has_met_name = filter->has_met_name;
}

void thread_filter_fini(struct thread_filter *filter)
{
    vec_fini(&filter->processes);
    vec_fini(&filter->threads);
    vec_fini(&filter->first_tids);
    vec_fini(&filter->names);
}

void thread_filter_choose(struct thread_filter *filter, const struct session_command *command,
                          bool *has_met_name)
{
    vec_each (tid, &command->ids[ID_TID].ids)
        vec_push(&filter->first_tids, *tid);
    vec_each (glob, &command->thread_names)
        vec_push(&filter->names, *glob);
    filter->has_met_name = has_met_name;
}

static bool has_first_choice(const struct thread_filter *filter)
{
    return filter->first_tids.count || filter->names.count;
}

static void set_all(struct tracker *tracker, bool is_tracked)
{
    tracker->count = 0;
    tracker->others = is_tracked ? OTHERS_TRACKED : OTHERS_UNTRACKED;
}

static bool remove_entry(struct tracker *tracker, enum id_kind kind, pid_t id)
{
    vec_each (entry, tracker) {
        if (entry->kind == kind && entry->identity.pid == id) {
            memmove(entry, entry + 1,
                    (size_t)(tracker->items + --tracker->count - entry) * sizeof *entry);
            return true;
        }
    }
    return false;
}

static struct error *check_id(enum id_kind kind, pid_t id)
{
    struct proc_status status;
    if (error_discard(proc_status(id, &status)))
        return error_hint(error_new("there is no %s %d", kind == ID_PID ? "process" : "thread", id),
                          "'ps -eL' lists the processes and their threads");
    if (kind == ID_PID && status.pid != id)
        return error_hint(error_new("%d is a thread of process %d, not a process", id, status.pid),
                          "use --tid %d", id);
    return NULL;
}

static struct error *apply_id(struct tracker *tracker, enum id_kind kind, pid_t id, bool is_tracked,
                              bool narrows)
{
    bool is_virtual = kind == ID_VPID || kind == ID_VTID;
    bool was_listed = remove_entry(tracker, kind, id);
    if (!is_virtual && (is_tracked || !was_listed))
        TRY(check_id(kind, id));
    // Taking back an `untrack` narrows nothing.
    if (is_tracked && narrows && !was_listed)
        tracker->others = OTHERS_UNTRACKED;
    struct identity identity = is_virtual ? (struct identity){.pid = id} : identity_of_process(id);
    vec_push(tracker, (struct tracked){kind, identity, is_tracked});
    return NULL;
}

struct error *thread_filter_apply(struct thread_filter *filter,
                                  const struct session_command *command, bool are_all_new)
{
    bool is_tracked = command->verb == COMMAND_TRACK, has_kind = false;
    for (enum id_kind kind = 0; kind < ID_KINDS; kind++) {
        bool is_thread = kind == ID_TID || kind == ID_VTID;
        struct tracker *tracker = is_thread ? &filter->threads : &filter->processes;
        bool is_narrow =
            is_thread && has_first_choice(filter) && tracker->others == OTHERS_AS_AT_START;
        has_kind |= command->ids[kind].is_given;
        if (command->ids[kind].is_given && command->is_all)
            set_all(tracker, is_tracked);
        vec_each (id, &command->ids[kind].ids)
            TRY(apply_id(tracker, kind, *id, is_tracked,
                         !is_narrow && !(kind == ID_PID && are_all_new)));
    }
    if (!has_kind)
        set_all(&filter->processes, is_tracked);
    if (!has_kind && is_tracked)
        set_all(&filter->threads, true);
    return NULL;
}

static bool admits(const struct tracker *tracker, struct thread_ids thread, bool at_start)
{
    const pid_t ids[] = {[ID_PID] = thread.pid,
                         [ID_VPID] = thread.vpid,
                         [ID_TID] = thread.tid,
                         [ID_VTID] = thread.vtid};
    for (size_t i = tracker->count; i--;) {
        const struct tracked *entry = &tracker->items[i];
        if (entry->identity.pid == ids[entry->kind] &&
            (entry->kind == ID_VPID || entry->kind == ID_VTID || identity_holds(entry->identity)))
            return entry->is_tracked;
    }
    return tracker->others == OTHERS_AS_AT_START ? at_start : tracker->others == OTHERS_TRACKED;
}

static bool is_chosen_at_start(const struct thread_filter *filter, pid_t tid, const char *name)
{
    bool is_chosen = !has_first_choice(filter);
    vec_each (first, &filter->first_tids)
        is_chosen |= *first == tid;
    struct proc_status status;
    if (!is_chosen && !name && filter->names.count && !error_discard(proc_status(tid, &status)))
        name = status.name;
    vec_each (glob, &filter->names) {
        if (name && fnmatch(*glob, name, 0) == 0) {
            is_chosen = true;
            __atomic_store_n(filter->has_met_name, true, __ATOMIC_RELAXED);
        }
    }
    return is_chosen;
}

bool thread_filter_admits(const struct thread_filter *filter, struct thread_ids thread,
                          const char *name)
{
    bool is_chosen = is_chosen_at_start(filter, thread.tid, name);
    return admits(&filter->processes, thread, true) && admits(&filter->threads, thread, is_chosen);
}

struct frozen_filter {
    struct thread_predicate predicate;
    struct thread_filter filter;
};

static bool frozen_admits(const struct thread_predicate *predicate, struct thread_ids thread,
                          const char *name)
{
    return thread_filter_admits(&((const struct frozen_filter *)predicate)->filter, thread, name);
}

static void frozen_free(struct thread_predicate *predicate)
{
    thread_filter_fini(&((struct frozen_filter *)predicate)->filter);
    free(predicate);
}

struct thread_predicate *thread_filter_freeze(const struct thread_filter *filter)
{
    struct frozen_filter *frozen = xcalloc(1, sizeof *frozen);
    frozen->predicate = (struct thread_predicate){frozen_admits, frozen_free};
    thread_filter_copy(&frozen->filter, filter);
    return &frozen->predicate;
}

static void list_entries(const struct tracker *tracker, bool is_tracked, const char *opening,
                         struct strbuf *text)
{
    vec_each (entry, tracker) {
        if (entry->is_tracked == is_tracked) {
            strbuf_format(text, "%s%s %d", opening, kind_names[entry->kind], entry->identity.pid);
            opening = ", ";
        }
    }
}

static void describe(const struct tracker *tracker, bool has_choice, struct strbuf *text)
{
    size_t start = text->length;
    if (tracker->others == OTHERS_UNTRACKED) {
        list_entries(tracker, true, "", text);
        strbuf_add(text, text->length == start ? "none\n" : "\n");
        return;
    }
    has_choice &= tracker->others == OTHERS_AS_AT_START;
    strbuf_add(text, has_choice ? "those chosen at the start" : "all");
    if (has_choice)
        list_entries(tracker, true, " and ", text);
    list_entries(tracker, false, " except ", text);
    strbuf_add_char(text, '\n');
}

void thread_filter_describe(const struct thread_filter *filter, struct strbuf *text)
{
    strbuf_add(text, "Tracked processes: ");
    describe(&filter->processes, false, text);
    strbuf_add(text, "Tracked threads: ");
    describe(&filter->threads, has_first_choice(filter), text);
}
