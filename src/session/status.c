// What `graft status` prints, and the part of it that enable-event says at once.
#include "session/internal.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { MOST_DOUBTS = 10 };

// Sentences, of which only the first few are kept.
struct doubts {
    struct strings sentences;
    struct arena arena;
};

static void doubts_fini(struct doubts *doubts)
{
    vec_fini(&doubts->sentences);
    arena_fini(&doubts->arena);
}

#define scoped_doubts __attribute__((cleanup(doubts_fini))) struct doubts

static void abridge(struct doubts *doubts, size_t count)
{
    if (count <= MOST_DOUBTS)
        return;
    doubts->sentences.count = MOST_DOUBTS;
    vec_push(&doubts->sentences, arena_format(&doubts->arena, "and %zu more", count - MOST_DOUBTS));
}

// What is amiss with the event even where it has fared best.
static void judge_event(const struct steering *steering, const struct roster_event *event,
                        struct doubts *doubts)
{
    struct plan *plan = lineups_find_best_plan(&steering->lineups, event);
    if (plan) {
        scoped(error) error = plan_check_event(plan, event->name);
        scoped_free char *sentence = error ? session_word_error(error) : NULL;
        if (sentence)
            vec_push(&doubts->sentences, arena_strdup(&doubts->arena, sentence));
        plan_list_misses(plan, event->name, &doubts->sentences);
    } else if (event->is_rehearsed) {
        vec_each (miss, &event->misses)
            vec_push(&doubts->sentences, *miss);
    } else {
        vec_push(
            &doubts->sentences,
            arena_format(
                &doubts->arena,
                "'%s' has reached no process yet; 'graft status' tells what it misses once it has",
                event->name));
    }
    abridge(doubts, doubts->sentences.count);
}

static void list_skips(const struct inventory *inventory, size_t first, struct doubts *doubts)
{
    for (size_t i = first; i < inventory->skipped.count && i - first < MOST_DOUBTS; i++)
        vec_push(&doubts->sentences, arena_format(&doubts->arena, "skipped %s: %s",
                                                  inventory->skipped.items[i].function,
                                                  inventory->skipped.items[i].reason));
    abridge(doubts, inventory->skipped.count - first);
}

static void say_all(struct session *session, const struct doubts *doubts)
{
    vec_each (sentence, &doubts->sentences)
        session_say(session, "%s", *sentence);
}

void status_say_doubts(struct steering *steering, const struct strings *names, size_t known_skips)
{
    vec_each (event, &steering->course.roster.events) {
        scoped_doubts doubts = {0};
        vec_each (name, names)
            if (!doubts.sentences.count && strcmp(*name, (*event)->name) == 0)
                judge_event(steering, *event, &doubts);
        say_all(steering->session, &doubts);
    }
    scoped_doubts skips = {0};
    list_skips(&steering->session->inventory, known_skips, &skips);
    say_all(steering->session, &skips);
}

static void describe_events(const struct steering *steering, struct strbuf *text)
{
    const struct roster *roster = &steering->course.roster;
    strbuf_add(text, roster->events.count ? "Events:\n" : "Events: none\n");
    vec_each (event, &roster->events) {
        strbuf_format(text, "  %s:", (*event)->name);
        roster_describe(*event, text);
        strbuf_add_char(text, '\n');
        scoped_doubts doubts = {0};
        judge_event(steering, *event, &doubts);
        vec_each (sentence, &doubts.sentences)
            strbuf_format(text, "    %s\n", *sentence);
    }
    vec_each (context, &roster->contexts)
        strbuf_format(text, "Context of every event: %s\n", *context);
}

static void describe_processes(struct steering *steering, struct strbuf *text)
{
    scoped_vec struct pids pids = {0};
    steering_list_members(steering, &pids);
    strbuf_add(text, pids.count ? "Processes:\n" : "Processes: none\n");
    vec_each (pid, &pids) {
        struct proc_status status;
        if (error_discard(proc_status(*pid, &status)))
            continue;
        strbuf_format(text, "  %d %s", *pid, status.name);
        if (status.vpid != *pid)
            strbuf_format(text, " (vpid %d)", status.vpid);
        scoped_vec struct roster_events events = {0};
        steering_list_events(steering, *pid, &events);
        vec_each (event, &events)
            strbuf_format(text, "%s%s", event == events.items ? ": " : ", ", (*event)->name);
        strbuf_add_char(text, '\n');
    }
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void describe_misses(const struct steering *steering, struct strbuf *text)
{
    scoped_doubts skips = {0};
    list_skips(&steering->session->inventory, 0, &skips);
    strbuf_add(text, skips.sentences.count ? "Not traced:\n" : "");
    vec_each (sentence, &skips.sentences)
        strbuf_format(text, "  %s\n", *sentence);
    const struct watcher *watcher = &steering->watcher;
    if (watcher->arrival_count)
        strbuf_format(text, "Processes reached after their start: %zu\n", watcher->arrival_count);
    if (watcher->missed_count)
        strbuf_format(text, "Processes that ended before graft was in: %zu\n",
                      watcher->missed_count);
}

void status_describe(struct steering *steering, struct strbuf *text)
{
    struct session *session = steering->session;
    strbuf_format(text, "Served by: graft, pid %d\n", getpid());
    describe_events(steering, text);
    describe_processes(steering, text);
    describe_misses(steering, text);
    if (session->options.is_steerable) // else the tracking is LTTng's
        tracking_describe(&steering->course.tracking, text);
    HOLD_RECORDER(&session->recorder);
    recorder_flush(&session->recorder, SWEEP_ALL);
    const struct tally *tally = &session->recorder.packer.tally;
    if (session->options.feeds_lttng)
        strbuf_format(text, "Events lost on the way to LTTng: %" PRIu64 "\n", tally->lost);
    else
        strbuf_format(
            text, "Written: %" PRIu64 " call%s, %" PRIu64 " event%s in all, %" PRIu64 " lost\n",
            tally->calls, plural(tally->calls), tally->events, plural(tally->events), tally->lost);
}
