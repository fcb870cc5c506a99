#include "event/words.h"
#include "views/printer.h"
#include "views/show.h"
#include "views/styles.h"
#include "views/text.h"

struct json_view {
    struct printer printer;
    struct strbuf scratch;
    struct value_notes notes;
};

static void add_number(struct strbuf *out, const char *key, uint64_t number)
{
    strbuf_add(out, key);
    text_add_unsigned(out, number);
}

static struct strbuf *start_line(struct observer *observer, const char *event,
                                 const struct thread *thread, uint64_t time_ns)
{
    struct strbuf *out = &((struct printer *)observer)->output.text;
    strbuf_add(out, "{\"event\": \"");
    strbuf_add(out, event);
    add_number(out, "\", \"time_ns\": ", time_ns);
    add_number(out, ", \"pid\": ", (uint32_t)thread->ids.pid);
    add_number(out, ", \"tid\": ", (uint32_t)thread->ids.tid);
    add_number(out, ", \"vpid\": ", (uint32_t)thread->ids.vpid);
    add_number(out, ", \"vtid\": ", (uint32_t)thread->ids.vtid);
    return out;
}

static void add_goroutine(struct strbuf *out, const struct thread *thread,
                          const struct known_class *class)
{
    if (class->route == ROUTE_BY_GOROUTINE)
        add_number(out, ", \"goroutine\": ", thread->goroutine);
}

static void end_line(struct observer *observer)
{
    strbuf_add(&((struct printer *)observer)->output.text, "}\n");
    printer_drain((struct printer *)observer);
}

static void add_subject(struct strbuf *out, const char *key, const struct subject *subject)
{
    strbuf_add(out, key);
    text_add_json(out, subject->name);
    strbuf_add(out, ", \"object\": ");
    text_add_json(out, subject->object);
    strbuf_add(out, subject->is_inlined ? ", \"inlined\": true" : "");
    if (!subject->folded_count)
        return;
    strbuf_add(out, ", \"folded_with\": ");
    text_add_json_list(out, subject->folded_with, subject->folded_count, MOST_FOLDED_NAMES);
    add_number(out, ", \"folded_count\": ", subject->folded_count);
}

static void add_call(struct strbuf *out, const struct call *call)
{
    add_number(out, ", \"call\": ", call->number);
    add_subject(out, ", \"function\": ", call->class->traced->subject);
}

static void add_to_list(struct strbuf *out, const char *start, size_t *count, const char *name)
{
    strbuf_add(out, (*count)++ ? ", " : start);
    text_add_json(out, name);
}

// Cuts are rare, so the fields that have one are found by writing them all again.
static void add_truncated(struct json_view *view, struct value_writer writer,
                          const struct event *event)
{
    struct strbuf *out = writer.out;
    size_t count = 0;
    writer.out = &view->scratch;
    writer.notes = NULL;
    for (struct field_walk walk = {.event = event}; field_walk_next(&walk);) {
        writer.was_cut = false;
        strbuf_truncate(writer.out, 0);
        values_add(&writer, &walk);
        if (writer.was_cut)
            add_to_list(out, ", \"truncated\": [", &count, values_key(walk.field));
    }
    strbuf_add(out, count ? "]" : "");
}

static void add_group(struct value_writer *writer, const char *start, const struct event *event,
                      enum field_role role)
{
    strbuf_add(writer->out, start);
    values_add_fields(writer, event, role);
    strbuf_add_char(writer->out, '}');
}

// Empties `notes`.
static void add_notes(struct strbuf *out, const char *key, struct strbuf *notes)
{
    if (!notes->length)
        return;
    strbuf_format(out, ", \"%s\": {%s}", key, notes->bytes);
    strbuf_truncate(notes, 0);
}

static void add_values(struct observer *observer, const struct thread *thread,
                       const struct event *event, bool is_duration_guessed, bool is_doubtful)
{
    struct json_view *view = (struct json_view *)observer;
    struct strbuf *out = &view->printer.output.text;
    struct value_writer writer = printer_values(&view->printer, out, VALUE_AS_JSON, thread);
    writer.notes = &view->notes;
    if (event->class->kind != EVENT_RETURN || values_has_fields(event, FIELD_ARGUMENT))
        add_group(&writer, ", \"args\": {", event, FIELD_ARGUMENT);
    if (values_has_fields(event, FIELD_CONTEXT))
        add_group(&writer, ", \"context\": {", event, FIELD_CONTEXT);

    struct strbuf *guessed = &view->scratch;
    size_t count = 0;
    strbuf_truncate(guessed, 0);
    if (is_duration_guessed)
        add_to_list(guessed, "", &count, "duration_ns");
    for (struct field_walk walk = {.event = event}; field_walk_next(&walk);) {
        if ((walk.is_guessed || is_doubtful) && walk.field->role != FIELD_DURATION)
            add_to_list(guessed, "", &count, values_key(walk.field));
        if (walk.field->role == FIELD_RESULT || walk.field->role == FIELD_VARARGS) {
            strbuf_add(out,
                       walk.field->role == FIELD_RESULT ? ", \"return\": " : ", \"varargs\": ");
            values_add(&writer, &walk);
        }
    }
    scoped_strbuf cause = {0};
    if (styles_add_errno(&cause, event))
        strbuf_format(out, ", \"errno\": \"%s\"", cause.bytes);
    add_notes(out, "text", &view->notes.text);
    add_notes(out, "bytes", &view->notes.bytes);
    if (count)
        strbuf_format(out, ", \"guessed\": [%s]", guessed->bytes);
    if (writer.was_cut)
        add_truncated(view, writer, event);
}

static void json_open(struct observer *observer, struct thread *thread, struct call *call,
                      const struct event *entry)
{
    if (!entry)
        return;
    struct strbuf *out = start_line(observer, "entry", thread, entry->time_ns);
    add_goroutine(out, thread, call->class);
    add_call(out, call);
    add_values(observer, thread, entry, false, false);
    strbuf_add(out, call->links ? ", \"tail_call\": true" : "");
    end_line(observer);
}

static void json_close(struct observer *observer, struct thread *thread, struct call *call,
                       const struct ending *ending)
{
    if (ending->kind != ENDING_RETURNED && ending->kind != ENDING_UNWOUND)
        return;
    struct strbuf *out =
        start_line(observer, ending->event ? "return" : "unwind", thread, ending->time_ns);
    add_goroutine(out, thread, call->class);
    add_call(out, call);
    if (call->origin == ORIGIN_UNKNOWN || !ending_is_timed(ending))
        strbuf_add(out, ", \"duration_ns\": null");
    else
        add_number(out, ", \"duration_ns\": ", call_duration_ns(call, ending));
    if (ending->event)
        add_values(observer, thread, ending->event,
                   call->origin == ORIGIN_GUESSED ||
                       (ending->is_doubtful && call->origin != ORIGIN_UNKNOWN),
                   ending->is_doubtful);
    strbuf_add(out, ending_is_jump(ending) ? ", \"left_by_jump\": true" : "");
    if (ending->exception) {
        scoped_arena arena = {0};
        strbuf_add(out, ", \"exception\": ");
        text_add_json(out, printer_exception(&arena, ending));
    }
    if (call->origin == ORIGIN_INHERITED || call->origin == ORIGIN_GUESSED)
        strbuf_add(out, ", \"inherited\": true");
    end_line(observer);
}

static void json_note(struct observer *observer, struct thread *thread, const struct event *event)
{
    enum event_kind kind = event->class->kind;
    struct strbuf *out = start_line(observer, event_kind_words[kind], thread, event->time_ns);
    add_goroutine(out, thread, event->class);
    add_subject(out, ", \"name\": ", event->class->class->subject);
    if (kind != EVENT_PROBE)
        add_number(out, ", \"duration_ns\": ", event_duration_ns(event));
    add_values(observer, thread, event, false, false);
    end_line(observer);
}

static void json_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                      uint64_t count)
{
    add_number(start_line(observer, "lost", thread, time_ns), ", \"count\": ", count);
    end_line(observer);
}

static void json_overwrite(struct observer *observer, struct thread *thread, uint64_t time_ns,
                           uint64_t count)
{
    struct strbuf *out = start_line(observer, "lost", thread, time_ns);
    add_number(out, ", \"count\": ", count);
    add_number(out, ", \"overwritten\": ", count);
    end_line(observer);
}

static void json_snapshot(struct observer *observer, struct thread *thread, uint64_t time_ns)
{
    start_line(observer, "snapshot", thread, time_ns);
    end_line(observer);
}

static void json_free(struct observer *observer)
{
    struct json_view *view = (struct json_view *)observer;
    strbuf_fini(&view->scratch);
    strbuf_fini(&view->notes.text);
    strbuf_fini(&view->notes.bytes);
    printer_free(observer);
}

struct observer *show_json_new(struct output *output)
{
    static const struct observer_ops ops = {
        .open = json_open,
        .close = json_close,
        .note = json_note,
        .lose = json_lose,
        .snapshot = json_snapshot,
        .overwrite = json_overwrite,
        .flush = printer_flush,
        .finish = printer_finish,
        .free = json_free,
    };
    return printer_new(sizeof(struct json_view), &ops, output);
}
