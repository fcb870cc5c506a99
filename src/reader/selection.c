#include "reader/selection.h"

#include "match/subject_set.h"

// Flags of a function, from the patterns, and of a call, in its `mark`.
enum { IS_KNOWN = 1, IS_WANTED = 2, IS_UNDER = 4, IS_SHOWN = 8, IS_PRUNED = 16 };
enum { PASSED_TO_CALLEES = IS_UNDER | IS_PRUNED };

// A thread as the view sees it, with only the selected calls. Before the selected time the view is
// told nothing of them.
struct view_thread {
    struct thread thread;
    size_t told; // how many of its calls the view has open
    bool is_wanted;
};

struct call_selector {
    struct observer observer;
    const struct selection *selection;
    struct observer *view;
    struct selection_outcome *outcome;
    struct subject_set *functions, *under, *pruned, *excluded;
    struct call_set slow;
    vec(uint8_t) flags; // by the index of a function
    vec(struct view_thread *) view_threads;
    uint64_t from_ns, to_ns;
    size_t open_count;
};

// Gives the sets the functions that the registry has learnt of since the last time.
static void add_new_subjects(struct call_selector *selector)
{
    const struct registry *registry = selector->observer.registry;
    while (selector->flags.count < registry->traced.count) {
        const struct traced *traced = registry->traced.items[selector->flags.count];
        struct subject_set *sets[] = {selector->functions, selector->under, selector->pruned,
                                      selector->excluded};
        for (size_t i = 0; i < COUNT_OF(sets); i++)
            subject_set_add(sets[i], traced->subject, traced->kind, traced->full_name);
        vec_push(&selector->flags, 0);
    }
}

static unsigned flags_of(struct call_selector *selector, const struct traced *traced)
{
    const struct selection *selection = selector->selection;
    add_new_subjects(selector);
    uint8_t *match = &selector->flags.items[traced->index];
    if (!*match) {
        bool is_wanted =
            (!selection->functions.count || subject_set_has(selector->functions, traced->index)) &&
            !subject_set_has(selector->excluded, traced->index);
        bool is_under = !selection->under.count || subject_set_has(selector->under, traced->index);
        *match = IS_KNOWN | (is_wanted ? IS_WANTED : 0) | (is_under ? IS_UNDER : 0) |
                 (subject_set_has(selector->pruned, traced->index) ? IS_PRUNED : 0);
    }
    return *match;
}

static bool is_selected(uint64_t flags)
{
    return (flags & (IS_WANTED | IS_UNDER | IS_PRUNED)) == (IS_WANTED | IS_UNDER);
}

static bool allows_id(const struct id_list *ids, int32_t id)
{
    vec_each (wanted, ids)
        if (*wanted == id)
            return true;
    return !ids->count;
}

// A goroutine's call is selected by the thread on which it begins.
static void follow(const struct selection *selection, struct view_thread *view_thread,
                   const struct thread *thread)
{
    view_thread->thread.ids = thread->ids;
    view_thread->thread.host_index = thread->host_index;
    view_thread->thread.goroutine = thread->goroutine;
    view_thread->thread.is_span = thread->is_span;
    view_thread->is_wanted = allows_id(&selection->pids, thread->ids.pid) &&
                             allows_id(&selection->tids, thread->ids.tid);
}

static struct view_thread *view_thread_of(struct call_selector *selector, struct thread *thread,
                                          uint64_t time_ns)
{
    const struct selection *selection = selector->selection;
    if (!selector->view_threads.count) {
        selector->view->registry = selector->observer.registry;
        uint64_t first_ns = selector->view->first_ns = selector->observer.first_ns;
        selector->from_ns = first_ns + selection->from_ns;
        selector->to_ns = selection->to_ns ? first_ns + selection->to_ns : UINT64_MAX;
    }
    struct view_thread *view_thread = thread->view;
    if (!view_thread) {
        view_thread = thread->view = xcalloc(1, sizeof *view_thread);
        view_thread->thread.index = thread->index;
        follow(selection, view_thread, thread);
        vec_push(&selector->view_threads, view_thread);
    } else if (thread->goroutine) {
        follow(selection, view_thread, thread);
    }
    view_thread->thread.ids = thread->ids;
    selector->outcome->has_wanted_thread |= view_thread->is_wanted;
    selector->outcome->last_ns = elapsed_ns(selector->observer.first_ns, time_ns);
    selector->observer.is_done =
        selector->view->is_done || (time_ns > selector->to_ns && !selector->open_count);
    return view_thread;
}

// Opens the calls that began before the selected time, now that they are known to reach into it.
static void catch_up(struct call_selector *selector, struct view_thread *view_thread)
{
    struct thread *thread = &view_thread->thread;
    for (size_t count = thread->count; view_thread->told < count;) {
        thread->count = ++view_thread->told;
        vec_last(thread)->opened_ns = selector->from_ns;
        vec_last(thread)->paused_ns = 0;
        selector->outcome->is_empty = false;
        if (selector->view->ops->open)
            selector->view->ops->open(selector->view, thread, vec_last(thread), NULL);
    }
}

static bool has_room(const struct call_selector *selector, const struct view_thread *view_thread)
{
    uint64_t depth = selector->selection->depth;
    return view_thread->is_wanted && (!depth || view_thread->thread.count < depth);
}

static void select_open(struct observer *observer, struct thread *thread, struct call *call,
                        const struct event *entry)
{
    struct call_selector *selector = (struct call_selector *)observer;
    struct view_thread *view_thread = view_thread_of(selector, thread, call->opened_ns);
    call->mark = flags_of(selector, call->class->traced);
    if (call_depth(thread, call))
        call->mark |= call[-1].mark & PASSED_TO_CALLEES;
    selector->outcome->has_wanted_function |= is_selected(call->mark);
    if (!is_selected(call->mark) || !has_room(selector, view_thread) ||
        call->opened_ns > selector->to_ns ||
        (selector->selection->slower_than_ns && !call_set_has(&selector->slow, call->number)))
        return;

    call->mark |= IS_SHOWN;
    selector->open_count++;
    bool is_in_time = call->opened_ns >= selector->from_ns;
    if (is_in_time)
        catch_up(selector, view_thread);
    vec_push(&view_thread->thread, *call);
    if (!is_in_time)
        return;
    struct call *copy = vec_last(&view_thread->thread);
    if (copy->paused_ns > copy->opened_ns - selector->from_ns)
        copy->paused_ns = copy->opened_ns - selector->from_ns;
    view_thread->told++;
    selector->outcome->is_empty = false;
    if (selector->view->ops->open)
        selector->view->ops->open(selector->view, &view_thread->thread, copy, entry);
}

static void select_close(struct observer *observer, struct thread *thread, struct call *call,
                         const struct ending *ending)
{
    struct call_selector *selector = (struct call_selector *)observer;
    struct view_thread *view_thread = thread->view;
    selector->outcome->last_ns = elapsed_ns(observer->first_ns, ending->time_ns);
    if (!(call->mark & IS_SHOWN))
        return;
    if (thread->goroutine)
        follow(selector->selection, view_thread, thread);
    selector->open_count--;
    if (ending->until_ns < selector->from_ns && view_thread->told < view_thread->thread.count) {
        view_thread->thread.count--;
        return;
    }
    catch_up(selector, view_thread);
    struct ending clipped = {ENDING_CLIPPED, selector->to_ns, selector->to_ns, .event = NULL};
    thread_close(&view_thread->thread, selector->view,
                 ending->until_ns > selector->to_ns ? &clipped : ending);
    view_thread->told--;
}

static bool reaches(struct call_selector *selector, struct view_thread *view_thread,
                    uint64_t time_ns)
{
    if (!view_thread->is_wanted || time_ns < selector->from_ns || time_ns > selector->to_ns)
        return false;
    catch_up(selector, view_thread);
    return true;
}

static void select_note(struct observer *observer, struct thread *thread, const struct event *event)
{
    struct call_selector *selector = (struct call_selector *)observer;
    struct view_thread *view_thread = view_thread_of(selector, thread, event->time_ns);
    uint64_t match = flags_of(selector, event->class->traced);
    if (thread->count)
        match |= vec_last(thread)->mark & PASSED_TO_CALLEES;
    selector->outcome->has_wanted_function |= is_selected(match);
    if (!is_selected(match) || !has_room(selector, view_thread) ||
        event_duration_ns(event) < selector->selection->slower_than_ns ||
        !reaches(selector, view_thread, event->time_ns))
        return;
    selector->outcome->is_empty = false;
    if (selector->view->ops->note)
        selector->view->ops->note(selector->view, &view_thread->thread, event);
}

// NULL if what concerns a whole thread at that time is not selected.
static struct thread *select_thread(struct call_selector *selector, struct thread *thread,
                                    uint64_t time_ns)
{
    struct view_thread *view_thread = view_thread_of(selector, thread, time_ns);
    view_thread->is_wanted |= !thread->ids.tid; // a loss of no known thread may concern any
    return reaches(selector, view_thread, time_ns) ? &view_thread->thread : NULL;
}

static void select_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                        uint64_t count)
{
    struct call_selector *selector = (struct call_selector *)observer;
    if ((thread = select_thread(selector, thread, time_ns)))
        observer_tell_loss(selector->view, thread, time_ns, count, false);
}

static void select_overwrite(struct observer *observer, struct thread *thread, uint64_t time_ns,
                             uint64_t count)
{
    struct call_selector *selector = (struct call_selector *)observer;
    if ((thread = select_thread(selector, thread, time_ns)))
        observer_tell_loss(selector->view, thread, time_ns, count, true);
}

static void select_snapshot(struct observer *observer, struct thread *thread, uint64_t time_ns)
{
    struct call_selector *selector = (struct call_selector *)observer;
    if (selector->view->ops->snapshot && (thread = select_thread(selector, thread, time_ns)))
        selector->view->ops->snapshot(selector->view, thread, time_ns);
}

static struct error *select_finish(struct observer *observer)
{
    struct call_selector *selector = (struct call_selector *)observer;
    add_new_subjects(selector);
    struct selection_outcome *outcome = selector->outcome;
    const struct subject_set *sets[] = {selector->functions, selector->under, selector->pruned,
                                        selector->excluded};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        if (sets[i] != selector->excluded)
            subject_set_list_unmatched(sets[i], &outcome->unmatched);
        subject_set_list_notes(sets[i], &outcome->arena, &outcome->notes);
    }
    selector->view->registry = observer->registry;
    return selector->view->ops->finish ? selector->view->ops->finish(selector->view) : NULL;
}

// How long a call takes is known only at its end, so the slow ones are found in a pass beforehand.
static void find_slow(struct observer *observer, struct thread *thread, struct call *call,
                      const struct ending *ending)
{
    (void)thread;
    struct call_selector *selector = (struct call_selector *)observer;
    bool never_returns = ending->kind == ENDING_UNWOUND || ending->kind == ENDING_UNFINISHED ||
                         ending->kind == ENDING_LOST;
    bool is_unknown = never_returns || ending_is_jump(ending) || ending->is_doubtful ||
                      call->origin >= ORIGIN_GUESSED;
    if (is_unknown || call_duration_ns(call, ending) >= selector->selection->slower_than_ns)
        call_set_add(&selector->slow, call->number);
}

static void selector_fini(struct call_selector *selector)
{
    vec_each (view_thread, &selector->view_threads) {
        vec_fini(&(*view_thread)->thread);
        free(*view_thread);
    }
    vec_fini(&selector->view_threads);
    vec_fini(&selector->flags);
    subject_set_free(selector->functions);
    subject_set_free(selector->under);
    subject_set_free(selector->pruned);
    subject_set_free(selector->excluded);
    call_set_fini(&selector->slow);
}

static bool takes_everything(const struct selection *selection)
{
    return !selection->functions.count && !selection->under.count && !selection->pruned.count &&
           !selection->excluded.count && !selection->pids.count && !selection->tids.count &&
           !selection->from_ns && !selection->to_ns && !selection->slower_than_ns &&
           !selection->depth;
}

struct error *selection_read(const struct selection *selection, struct trace *trace,
                             struct observer *view, struct selection_outcome *outcome)
{
    static const struct observer_ops timing_ops = {.close = find_slow};
    static const struct observer_ops selecting_ops = {.open = select_open,
                                                      .close = select_close,
                                                      .note = select_note,
                                                      .lose = select_lose,
                                                      .snapshot = select_snapshot,
                                                      .overwrite = select_overwrite,
                                                      .finish = select_finish};
    if (takes_everything(selection))
        return trace_read(trace, view);

    __attribute__((cleanup(selector_fini))) struct call_selector selector = {
        .observer.ops = &timing_ops,
        .selection = selection,
        .view = view,
        .outcome = outcome,
        .functions = subject_set_new(&selection->functions),
        .under = subject_set_new(&selection->under),
        .pruned = subject_set_new(&selection->pruned),
        .excluded = subject_set_new(&selection->excluded)};
    if (selection->slower_than_ns)
        TRY(trace_read(trace, &selector.observer));
    outcome->is_empty = true;
    selector.observer.ops = &selecting_ops;
    selector.observer.wants_arguments = view->wants_arguments;
    return trace_read(trace, &selector.observer);
}

void selection_outcome_fini(struct selection_outcome *outcome)
{
    vec_fini(&outcome->unmatched);
    vec_fini(&outcome->notes);
    arena_fini(&outcome->arena);
}

void selection_fini(struct selection *selection)
{
    vec_fini(&selection->functions);
    vec_fini(&selection->under);
    vec_fini(&selection->pruned);
    vec_fini(&selection->excluded);
    vec_fini(&selection->pids);
    vec_fini(&selection->tids);
}
