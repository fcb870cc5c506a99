// Chrome's trace event format. Calls are B and E events rather than X, whose ends a viewer finds by
// adding fractions, so that calls which end together could cross.
#include "event/words.h"
#include "views/export.h"
#include "views/printer.h"
#include "views/text.h"

// A goroutine's track needs a thread id. It is its own id plus this, which no real thread reaches.
enum { FIRST_GOROUTINE_TID = 1000000000 };

struct chrome_view {
    struct printer printer;
    size_t event_count;
    struct map named; // the goroutines whose tracks have names
};

static void add_microseconds(struct strbuf *out, uint64_t time_ns)
{
    text_add_unsigned(out, time_ns / 1000);
    char *fraction = strbuf_extend(out, 4);
    fraction[0] = '.';
    for (int i = 3; i; i--, time_ns /= 10)
        fraction[i] = (char)('0' + time_ns % 10);
}

// Spans that have a key and do not overlap share a track, whose id counts down from there.
static uint64_t track_of(const struct thread *thread)
{
    if (thread->is_span)
        return FIRST_GOROUTINE_TID - 1 - thread->index;
    return thread->goroutine ? FIRST_GOROUTINE_TID + thread->goroutine : (uint32_t)thread->ids.tid;
}

static struct strbuf *start_event(struct observer *observer, const struct thread *thread,
                                  const char *phase, const char *name, uint64_t time_ns)
{
    struct chrome_view *view = (struct chrome_view *)observer;
    struct strbuf *out = &view->printer.output.text;
    strbuf_add(out, view->event_count++ ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    strbuf_add(out, phase);
    strbuf_add(out, "\",\"pid\":");
    text_add_unsigned(out, (uint32_t)thread->ids.pid);
    strbuf_add(out, ",\"tid\":");
    text_add_unsigned(out, track_of(thread));
    strbuf_add(out, ",\"ts\":");
    add_microseconds(out, time_ns);
    strbuf_add(out, ",\"name\":");
    text_add_json(out, name);
    return out;
}

// `event` and `how_it_ended` may be NULL.
static void end_event(struct observer *observer, const struct thread *thread,
                      const struct event *event, const char *how_it_ended)
{
    struct printer *printer = (struct printer *)observer;
    struct strbuf *out = &printer->output.text;
    struct value_writer writer = printer_values(printer, out, VALUE_AS_JSON, thread);
    size_t count = 0;
    for (struct field_walk walk = {.event = event}; event && field_walk_next(&walk);) {
        if (values_is_omitted(&walk))
            continue;
        strbuf_add(out, count++ ? "," : ",\"args\":{");
        text_add_json(out, values_key(walk.field));
        strbuf_add_char(out, ':');
        values_add_marked(&writer, &walk);
    }
    if (how_it_ended)
        strbuf_format(out, "%s\"end\":\"%s\"", count++ ? "," : ",\"args\":{", how_it_ended);
    strbuf_add(out, count ? "}}" : "}");
    printer_drain(printer);
}

static void name_track(struct observer *observer, const struct thread *thread)
{
    struct chrome_view *view = (struct chrome_view *)observer;
    uint64_t key[] = {(uint32_t)thread->ids.pid, track_of(thread)};
    if (!thread->goroutine || map_get_bytes(&view->named, key, sizeof key))
        return;
    map_put_bytes(&view->named, key, sizeof key, view);
    struct strbuf *out = start_event(observer, thread, "M", "thread_name", 0);
    strbuf_add(out, ",\"args\":{\"name\":\"");
    strbuf_add(out, thread->is_span ? "spans " : "goroutine ");
    text_add_unsigned(out, thread->is_span ? thread->index : thread->goroutine);
    strbuf_add(out, "\"}}");
}

static void chrome_open(struct observer *observer, struct thread *thread, struct call *call,
                        const struct event *entry)
{
    if (call->was_folded)
        return;
    call->mark = entry != NULL;
    name_track(observer, thread);
    start_event(observer, thread, "B", traced_name(call->class->traced), call->opened_ns);
    end_event(observer, thread, entry, NULL);
}

static void chrome_close(struct observer *observer, struct thread *thread, struct call *call,
                         const struct ending *ending)
{
    if (call->was_folded)
        return;
    uint64_t slice_ns = call_slice_ns(call, ending);
    start_event(observer, thread, "E", traced_name(call->class->traced),
                call->opened_ns + slice_ns);
    // speedscope pairs a B and an E of the same moment only if their arguments are the same.
    struct event entry;
    if (slice_ns)
        end_event(observer, thread, ending->event, printer_ending_words(ending));
    else
        end_event(observer, thread, call->mark && call_entry(call, &entry) ? &entry : NULL, NULL);
}

static void chrome_note(struct observer *observer, struct thread *thread, const struct event *event)
{
    bool is_probe = event->class->kind == EVENT_PROBE;
    name_track(observer, thread);
    struct strbuf *out = start_event(observer, thread, is_probe ? "i" : "X",
                                     event->class->class->subject->name, event->time_ns);
    strbuf_format(out, ",\"cat\":\"%s\",%s", event_kind_words[event->class->kind],
                  is_probe ? "\"s\":\"t\"" : "\"dur\":");
    if (!is_probe)
        add_microseconds(out, event_duration_ns(event));
    end_event(observer, thread, event, NULL);
}

static void add_gap(struct observer *observer, struct thread *thread, const char *name,
                    uint64_t time_ns, uint64_t count)
{
    struct strbuf *out = start_event(observer, thread, "i", name, time_ns);
    strbuf_add(out, ",\"s\":\"t\",\"args\":{\"count\":");
    text_add_unsigned(out, count);
    strbuf_add_char(out, '}');
    end_event(observer, thread, NULL, NULL);
}

static void chrome_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                        uint64_t count)
{
    add_gap(observer, thread, "events lost", time_ns, count);
}

static void chrome_overwrite(struct observer *observer, struct thread *thread, uint64_t time_ns,
                             uint64_t count)
{
    add_gap(observer, thread, "events overwritten", time_ns, count);
}

static void chrome_snapshot(struct observer *observer, struct thread *thread, uint64_t time_ns)
{
    strbuf_add(start_event(observer, thread, "i", "snapshot triggered", time_ns), ",\"s\":\"t\"");
    end_event(observer, thread, NULL, NULL);
}

static struct error *chrome_finish(struct observer *observer)
{
    strbuf_add(&((struct printer *)observer)->output.text, "\n]}\n");
    return printer_finish(observer);
}

static void chrome_free(struct observer *observer)
{
    map_fini(&((struct chrome_view *)observer)->named);
    printer_free(observer);
}

struct observer *export_chrome_new(struct output *output)
{
    static const struct observer_ops ops = {
        .open = chrome_open,
        .close = chrome_close,
        .note = chrome_note,
        .lose = chrome_lose,
        .overwrite = chrome_overwrite,
        .snapshot = chrome_snapshot,
        .finish = chrome_finish,
        .free = chrome_free,
    };
    struct chrome_view *view = printer_new(sizeof *view, &ops, output);
    view->printer.observer.wants_arguments = true;
    strbuf_add(&view->printer.output.text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    return &view->printer.observer;
}
