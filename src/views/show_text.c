// A call's first line is held back until its thread's next event. If that is its end, the call is a
// leaf and takes one line; otherwise the line opens a brace.
#include "base/clock.h"
#include "event/span.h"
#include "views/printer.h"
#include "views/show.h"
#include "views/styles.h"
#include "views/text.h"

#include <inttypes.h>
#include <string.h>

enum {
    DURATION_WIDTH = 9,
    MAX_INDENT = 48,              // deeper calls give their depth as a number
    TIMEOUT_NS = 200 * NS_PER_MS, // while live, how long a line is held back
    SLOW_NS = NS_PER_MS,
    VERY_SLOW_NS = NS_PER_S,
};

#define NO_DURATION UINT64_MAX

struct thread_line {
    struct thread *thread;
    bool is_holding;
    bool is_resumed;
    size_t depth;
    uint64_t time_ns;
    int32_t tid; // at that time
    struct strbuf call, context;
    struct strbuf entry_context; // of the line that is held, as list_context() has it
    struct event entry;          // of that line, if its return may have outputs
    struct strbuf entry_payload;
};

struct text_view {
    struct printer printer;
    vec(struct thread_line *) thread_lines;
    bool has_times;
};

static void add_colored(struct text_view *view, struct strbuf *out, enum color color,
                        const char *text)
{
    output_color(&view->printer.output, out, color);
    text_add(out, text, TEXT_PLAIN);
    output_color(&view->printer.output, out, COLOR_NONE);
}

static void add_spaces(struct strbuf *out, size_t count)
{
    memset(strbuf_extend(out, count), ' ', count);
}

static struct strbuf *start_line(struct text_view *view, const struct thread_line *thread_line,
                                 uint64_t duration_ns)
{
    struct output *output = &view->printer.output;
    struct strbuf *out = &output->text;
    if (view->has_times) {
        uint64_t time_ns = elapsed_ns(view->printer.observer.first_ns, thread_line->time_ns);
        strbuf_format(out, "%4" PRIu64 ".%09" PRIu64 " ", time_ns / NS_PER_S, time_ns % NS_PER_S);
    }
    struct short_text duration = {""};
    if (duration_ns != NO_DURATION)
        duration = text_duration_in_column(duration_ns);
    add_spaces(out, elapsed_ns(strlen(duration.bytes), DURATION_WIDTH));
    if (duration_ns != NO_DURATION && duration_ns >= SLOW_NS)
        add_colored(view, out, duration_ns >= VERY_SLOW_NS ? COLOR_ALERT : COLOR_SLOW,
                    duration.bytes);
    else
        strbuf_add(out, duration.bytes);

    output_color(output, out, COLOR_DIM);
    strbuf_add(out, " [");
    text_add_unsigned(out, (uint32_t)thread_line->tid);
    if (thread_line->thread->is_span) {
        strbuf_add(out, " #");
        text_add_unsigned(out, thread_line->thread->goroutine % SPAN_AS_GOROUTINE);
    } else if (thread_line->thread->goroutine) {
        strbuf_add(out, " g");
        text_add_unsigned(out, thread_line->thread->goroutine);
    }
    strbuf_add(out, "] ");
    add_spaces(out, 2 * (thread_line->depth < MAX_INDENT ? thread_line->depth : MAX_INDENT));
    if (thread_line->depth > MAX_INDENT)
        strbuf_format(out, "<%zu> ", thread_line->depth + 1);
    output_color(output, out, COLOR_NONE);
    return out;
}

static void add_remark(struct text_view *view, const char *name, const char *remark,
                       enum color color)
{
    struct strbuf *out = &view->printer.output.text;
    if (!name && !remark)
        return;
    output_color(&view->printer.output, out, color);
    strbuf_add(out, " /* ");
    text_add(out, name, TEXT_PLAIN);
    strbuf_add(out, name && remark ? ": " : "");
    text_add(out, remark, TEXT_PLAIN);
    strbuf_add(out, " */");
    output_color(&view->printer.output, out, COLOR_NONE);
}

static void end_line(struct text_view *view, struct thread_line *thread_line)
{
    struct strbuf *out = &view->printer.output.text;
    strbuf_add_bytes(out, thread_line->context.bytes, thread_line->context.length);
    strbuf_add_char(out, '\n');
    strbuf_truncate(&thread_line->context, 0);
    thread_line->is_holding = false;
    printer_drain(&view->printer);
}

static void release(struct text_view *view, struct thread_line *thread_line)
{
    if (!thread_line->is_holding)
        return;
    struct strbuf *out = start_line(view, thread_line, NO_DURATION);
    strbuf_add_bytes(out, thread_line->call.bytes, thread_line->call.length);
    strbuf_add(out, " {");
    add_remark(view, NULL, thread_line->is_resumed ? "continued" : NULL, COLOR_DIM);
    end_line(view, thread_line);
}

// Writes the line that the thread holds, since something is about to follow it.
static struct thread_line *thread_line_for(struct text_view *view, struct thread *thread,
                                           uint64_t time_ns)
{
    if (!thread->view) {
        thread->view = xcalloc(1, sizeof(struct thread_line));
        vec_push(&view->thread_lines, thread->view);
    }
    struct thread_line *thread_line = thread->view;
    thread_line->thread = thread;
    release(view, thread_line);
    thread_line->time_ns = time_ns;
    thread_line->tid = thread->ids.tid;
    thread_line->depth = thread->count;
    return thread_line;
}

static struct value_writer writer_for(struct text_view *view, const struct thread_line *thread_line,
                                      struct strbuf *out)
{
    struct value_writer writer =
        printer_values(&view->printer, out, VALUE_AS_SOURCE, thread_line->thread);
    writer.colors = &view->printer.output;
    writer.frame_break = "\n                        ";
    return writer;
}

// Each field between newlines, which no value holds.
static void list_context(struct text_view *view, const struct thread_line *thread_line,
                         const struct event *event, struct strbuf *list)
{
    struct value_writer writer =
        printer_values(&view->printer, list, VALUE_AS_SOURCE, thread_line->thread);
    strbuf_truncate(list, 0);
    for (struct field_walk walk = {.event = event}; field_walk_next(&walk);) {
        if (walk.field->role != FIELD_CONTEXT)
            continue;
        strbuf_format(list, "\n%s=", walk.field->name);
        values_add(&writer, &walk);
        strbuf_add_char(list, '\n');
    }
}

static bool repeats_context(struct text_view *view, const struct thread_line *thread_line,
                            const struct event *event)
{
    scoped_strbuf list = {0};
    list_context(view, thread_line, event, &list);
    for (const char *at = strbuf_text(&list); *at;) {
        size_t length = strcspn(at + 1, "\n") + 2;
        if (!memmem(thread_line->entry_context.bytes, thread_line->entry_context.length, at,
                    length))
            return false;
        at += length;
    }
    return true;
}

// A leaf's line has the context of its entry, and that of its return only if it differs.
static void add_context(struct text_view *view, struct thread_line *thread_line,
                        const struct event *event)
{
    bool follows_entry = thread_line->context.length;
    if (!values_has_fields(event, FIELD_CONTEXT) ||
        (follows_entry && repeats_context(view, thread_line, event)))
        return;
    if (event->class->kind == EVENT_ENTRY)
        list_context(view, thread_line, event, &thread_line->entry_context);
    struct value_writer writer = writer_for(view, thread_line, &thread_line->context);
    strbuf_add(&thread_line->context, follows_entry ? " -> [" : " [");
    values_add_fields(&writer, event, FIELD_CONTEXT);
    strbuf_add_char(&thread_line->context, ']');
}

// Puts `name(arguments)` in the thread's line.
static void describe(struct text_view *view, struct thread_line *thread_line, const char *name,
                     const struct event *event)
{
    struct value_writer writer = writer_for(view, thread_line, &thread_line->call);
    strbuf_truncate(&thread_line->call, 0);
    add_colored(view, &thread_line->call, COLOR_NAME, name);
    strbuf_add(&thread_line->call, event ? "(" : "(...");
    if (event) {
        values_add_fields(&writer, event, FIELD_ARGUMENT);
        add_context(view, thread_line, event);
    }
    strbuf_add_char(&thread_line->call, ')');
}

static void keep_entry(struct thread_line *thread_line, const struct event *entry)
{
    const struct event_class *class = entry ? entry->class->class : NULL;
    thread_line->entry.class = NULL;
    for (uint32_t i = 0; class && i < class->field_count && !thread_line->entry.class; i++)
        if (class->fields[i].shown == SHOWN_UNNAMED)
            thread_line->entry = *entry;
    if (!thread_line->entry.class)
        return;
    strbuf_truncate(&thread_line->entry_payload, 0);
    strbuf_add_bytes(&thread_line->entry_payload, entry->payload, entry->size);
    thread_line->entry.payload = (const uint8_t *)thread_line->entry_payload.bytes;
}

// Describes a leaf again, with its outputs. Says whether it may have had any.
static bool place_outputs(struct text_view *view, struct thread_line *thread_line, const char *name,
                          const struct event *outputs)
{
    if (!outputs || !thread_line->entry.class || !values_has_fields(outputs, FIELD_ARGUMENT))
        return false;
    struct value_writer writer = writer_for(view, thread_line, &thread_line->call);
    writer.outputs = outputs;
    strbuf_truncate(&thread_line->call, 0);
    add_colored(view, &thread_line->call, COLOR_NAME, name);
    strbuf_add_char(&thread_line->call, '(');
    values_add_fields(&writer, &thread_line->entry, FIELD_ARGUMENT);
    strbuf_add_char(&thread_line->call, ')');
    return true;
}

static void add_result(struct text_view *view, struct thread_line *thread_line,
                       const struct event *event, bool has_placed_outputs)
{
    struct strbuf *out = &view->printer.output.text;
    struct value_writer writer = writer_for(view, thread_line, out);
    for (struct field_walk walk = {.event = event}; field_walk_next(&walk);) {
        if (walk.field->role == FIELD_RESULT) {
            strbuf_add(out, " = ");
            values_add(&writer, &walk);
        }
    }
    scoped_strbuf more = {0};
    if (styles_add_errno(&more, event))
        strbuf_format(out, " %s", more.bytes);
    if (event->class->kind != EVENT_RETURN)
        return;
    strbuf_truncate(&more, 0);
    writer.out = &more;
    writer.outputs = has_placed_outputs ? event : NULL;
    if (values_has_fields(event, FIELD_ARGUMENT))
        values_add_fields(&writer, event, FIELD_ARGUMENT);
    if (more.length)
        strbuf_format(out, " (%s)", more.bytes);
    add_context(view, thread_line, event);
}

static void text_open(struct observer *observer, struct thread *thread, struct call *call,
                      const struct event *entry)
{
    struct text_view *view = (struct text_view *)observer;
    if (call->was_folded)
        return;
    struct thread_line *thread_line = thread_line_for(view, thread, call->opened_ns);
    describe(view, thread_line, call->class->traced->subject->name, entry);
    keep_entry(thread_line, entry);
    thread_line->depth--;
    thread_line->is_holding = true;
    thread_line->is_resumed = !entry;
}

static const char *remark_on(struct arena *arena, const struct thread_line *thread_line,
                             const struct call *call, const struct ending *ending)
{
    if (call->class->traced->subject->is_inlined)
        return "inlined";
    if (ending->exception)
        return arena_format(arena, "unwound by %s", printer_exception(arena, ending));
    if (printer_ending_words(ending) && call->origin != ORIGIN_UNKNOWN)
        return printer_ending_words(ending);
    if (ending->is_doubtful)
        return "entry not seen, pairing guessed";
    if (call->origin != ORIGIN_ENTERED)
        return call->origin == ORIGIN_UNKNOWN || call->origin == ORIGIN_TIMED
                   ? "entry not seen"
                   : "entered before the fork";
    return thread_line->is_holding && thread_line->is_resumed ? "continued" : NULL;
}

static void text_close(struct observer *observer, struct thread *thread, struct call *call,
                       const struct ending *ending)
{
    struct text_view *view = (struct text_view *)observer;
    struct thread_line *thread_line = thread->view;
    if (call->was_folded)
        return;
    bool is_leaf = thread_line->is_holding;
    bool has_duration = ending_is_timed(ending) && call->origin <= ORIGIN_INHERITED;
    thread_line->depth = call_depth(thread, call);
    if (!is_leaf) {
        thread_line->time_ns = ending->time_ns;
        thread_line->tid = thread->ids.tid;
    }

    struct strbuf *out =
        start_line(view, thread_line, has_duration ? call_duration_ns(call, ending) : NO_DURATION);
    bool has_placed_outputs =
        is_leaf &&
        place_outputs(view, thread_line, call->class->traced->subject->name, ending->event);
    strbuf_add(out, is_leaf ? thread_line->call.bytes : "}");
    if (ending->event)
        add_result(view, thread_line, ending->event, has_placed_outputs);
    scoped_arena arena = {0};
    bool is_abrupt = ending->kind == ENDING_UNWOUND || ending->kind == ENDING_UNFINISHED ||
                     ending->kind == ENDING_LOST;
    const struct traced *traced = call->class->traced;
    const char *remark = remark_on(&arena, thread_line, call, ending);
    if (traced->folding)
        remark = remark ? arena_format(&arena, "%s, %s", traced->folding, remark) : traced->folding;
    add_remark(view, is_leaf ? NULL : traced->subject->name, remark,
               is_abrupt ? COLOR_ALERT : COLOR_DIM);
    end_line(view, thread_line);
}

static void text_note(struct observer *observer, struct thread *thread, const struct event *event)
{
    static const char *const remarks[] = {
        [EVENT_PROBE] = "probe", [EVENT_SYSCALL] = "system call", [EVENT_OFF_CPU] = "off the CPU"};
    struct text_view *view = (struct text_view *)observer;
    struct thread_line *thread_line = thread_line_for(view, thread, event->time_ns);
    enum event_kind kind = event->class->kind;
    describe(view, thread_line, event->class->class->subject->name, event);
    strbuf_add(
        start_line(view, thread_line, kind == EVENT_PROBE ? NO_DURATION : event_duration_ns(event)),
        thread_line->call.bytes);
    add_result(view, thread_line, event, false);
    add_remark(view, NULL,
               event->class->class->subject->is_inlined ? "probe, inlined" : remarks[kind],
               COLOR_DIM);
    end_line(view, thread_line);
}

static void write_gap(struct observer *observer, struct thread *thread, uint64_t time_ns,
                      uint64_t count, bool is_overwritten)
{
    struct text_view *view = (struct text_view *)observer;
    struct thread_line *thread_line = thread_line_for(view, thread, time_ns);
    scoped_free char *remark = xformat("/* %s event%s %s */", text_count(count).bytes,
                                       plural_s(count), is_overwritten ? "overwritten" : "lost");
    add_colored(view, start_line(view, thread_line, NO_DURATION),
                is_overwritten ? COLOR_DIM : COLOR_ALERT, remark);
    end_line(view, thread_line);
}

static void text_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                      uint64_t count)
{
    write_gap(observer, thread, time_ns, count, false);
}

static void text_overwrite(struct observer *observer, struct thread *thread, uint64_t time_ns,
                           uint64_t count)
{
    write_gap(observer, thread, time_ns, count, true);
}

static void text_snapshot(struct observer *observer, struct thread *thread, uint64_t time_ns)
{
    struct text_view *view = (struct text_view *)observer;
    struct thread_line *thread_line = thread_line_for(view, thread, time_ns);
    add_colored(view, start_line(view, thread_line, NO_DURATION), COLOR_ALERT,
                "/* snapshot triggered */");
    end_line(view, thread_line);
}

static struct error *text_flush(struct observer *observer, uint64_t now_ns)
{
    struct text_view *view = (struct text_view *)observer;
    vec_each (thread_line, &view->thread_lines)
        if (elapsed_ns((*thread_line)->time_ns, now_ns) > TIMEOUT_NS)
            release(view, *thread_line);
    return printer_finish(observer);
}

static void text_free(struct observer *observer)
{
    struct text_view *view = (struct text_view *)observer;
    vec_each (thread_line, &view->thread_lines) {
        strbuf_fini(&(*thread_line)->call);
        strbuf_fini(&(*thread_line)->context);
        strbuf_fini(&(*thread_line)->entry_context);
        strbuf_fini(&(*thread_line)->entry_payload);
        free(*thread_line);
    }
    vec_fini(&view->thread_lines);
    printer_free(observer);
}

struct observer *show_text_new(struct output *output, bool has_times)
{
    static const struct observer_ops ops = {
        .open = text_open,
        .close = text_close,
        .note = text_note,
        .lose = text_lose,
        .snapshot = text_snapshot,
        .overwrite = text_overwrite,
        .flush = text_flush,
        .finish = printer_finish,
        .free = text_free,
    };
    struct text_view *view = printer_new(sizeof *view, &ops, output);
    view->has_times = has_times;
    return &view->printer.observer;
}
