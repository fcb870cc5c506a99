// Perfetto's own trace format: a track of slices for each thread, and beside it one for its system
// calls and one for its time off the CPU. Each goroutine has a track too. Names are interned, so
// each is written once.
#include "views/export.h"
#include "views/printer.h"
#include "views/protobuf.h"
#include "views/symbolic.h"
#include "views/text.h"

// The field numbers of protos/perfetto/trace/ in Perfetto's sources, by message.
enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,
};
enum { SEQUENCE_STATE_CLEARED = 1, SEQUENCE_NEEDS_STATE = 2 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5 };
enum { PROCESS_PID = 1, PROCESS_COMMAND_LINE = 2 };
enum { THREAD_PID = 1, THREAD_TID = 2 };
enum { SLICE_ANNOTATION = 4, SLICE_TYPE = 9, SLICE_NAME_IID = 10, SLICE_TRACK = 11 };
enum slice_type { SLICE_BEGIN = 1, SLICE_END = 2, SLICE_INSTANT = 3 };
enum {
    ANNOTATION_NAME_IID = 1,
    ANNOTATION_BOOL = 2,
    ANNOTATION_UNSIGNED = 3,
    ANNOTATION_SIGNED = 4,
    ANNOTATION_DOUBLE = 5,
    ANNOTATION_STRING = 6,
    ANNOTATION_POINTER = 7,
};
enum interned_kind { INTERNED_EVENT_NAME = 2, INTERNED_ANNOTATION_NAME = 3 };
enum { INTERNED_IID = 1, INTERNED_NAME = 2 };

enum track_kind { TRACK_OF_CALLS, TRACK_OF_SYSCALLS, TRACK_OFF_CPU, TRACK_OF_PROCESS, TRACK_KINDS };

struct perfetto_view {
    struct printer printer;
    struct map tracks, processes, goroutines; // those that have been described -> their uuids
    struct map names[2];     // by the address of the text, which outlasts the view's work
    struct strbuf new_names; // for the packet in the making
    size_t packet_at, slice_at;
};

static void add_string(struct strbuf *out, unsigned field, const char *text)
{
    size_t begun = protobuf_begin(out, field);
    text_add(out, text, TEXT_PLAIN);
    protobuf_end(out, begun);
}

static size_t begin_packet(struct strbuf *out, unsigned flags)
{
    size_t begun = protobuf_begin(out, TRACE_PACKET);
    protobuf_add_number(out, PACKET_SEQUENCE_ID, 1);
    if (flags)
        protobuf_add_number(out, PACKET_SEQUENCE_FLAGS, flags);
    return begun;
}

static uint64_t uuid_of(const struct thread *thread, enum track_kind kind)
{
    return (uint64_t)thread->host_index * TRACK_KINDS + kind + 1;
}

static void add_track_owner(struct perfetto_view *view, const struct thread *thread,
                            enum track_kind kind)
{
    struct strbuf *out = &view->printer.output.text;
    size_t begun = protobuf_begin(out, kind == TRACK_OF_CALLS ? TRACK_THREAD : TRACK_PROCESS);
    if (kind == TRACK_OF_CALLS) {
        protobuf_add_number(out, THREAD_PID, (uint32_t)thread->ids.pid);
        protobuf_add_number(out, THREAD_TID, (uint32_t)thread->ids.tid);
    } else {
        protobuf_add_number(out, PROCESS_PID, (uint32_t)thread->ids.pid);
        if (!thread->host_index) // a later process may run another program
            vec_each (word, &view->printer.observer.registry->command)
                add_string(out, PROCESS_COMMAND_LINE, *word);
    }
    protobuf_end(out, begun);
}

// Describes the track, and those above it, the first time.
static uint64_t track_for(struct perfetto_view *view, const struct thread *thread,
                          enum track_kind kind)
{
    uint64_t uuid = uuid_of(thread, kind);
    struct map *described = kind == TRACK_OF_PROCESS ? &view->processes : &view->tracks;
    uint64_t key = kind == TRACK_OF_PROCESS ? (uint32_t)thread->ids.pid : uuid;
    if (map_get(described, key))
        return (uintptr_t)map_get(described, key);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a map's values are pointers
    map_put(described, key, (void *)(uintptr_t)uuid);
    if (kind != TRACK_OF_PROCESS)
        track_for(view, thread, kind == TRACK_OF_CALLS ? TRACK_OF_PROCESS : TRACK_OF_CALLS);

    struct strbuf *out = &view->printer.output.text;
    size_t packet = begin_packet(out, 0), track = protobuf_begin(out, PACKET_TRACK_DESCRIPTOR);
    protobuf_add_number(out, TRACK_UUID, uuid);
    if (kind == TRACK_OF_CALLS || kind == TRACK_OF_PROCESS) {
        add_track_owner(view, thread, kind);
    } else {
        protobuf_add_number(out, TRACK_PARENT, uuid_of(thread, TRACK_OF_CALLS));
        add_string(out, TRACK_NAME, kind == TRACK_OFF_CPU ? "off CPU" : "system calls");
    }
    protobuf_end(out, track);
    protobuf_end(out, packet);
    return uuid;
}

static uint64_t goroutine_track(struct perfetto_view *view, const struct thread *thread)
{
    // Spans that have a key and do not overlap share one.
    uint64_t number = thread->is_span ? thread->index : thread->goroutine;
    uint64_t key[] = {(uint32_t)thread->ids.pid, thread->is_span, number};
    uint64_t uuid = (uintptr_t)map_get_bytes(&view->goroutines, key, sizeof key);
    if (uuid)
        return uuid;
    uuid = (1ULL << 32) * TRACK_KINDS + view->goroutines.count + 1; // after those of threads
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a map's values are pointers
    map_put_bytes(&view->goroutines, key, sizeof key, (void *)(uintptr_t)uuid);
    uint64_t parent = track_for(view, thread, TRACK_OF_PROCESS);

    struct strbuf *out = &view->printer.output.text;
    size_t packet = begin_packet(out, 0), track = protobuf_begin(out, PACKET_TRACK_DESCRIPTOR);
    protobuf_add_number(out, TRACK_UUID, uuid);
    protobuf_add_number(out, TRACK_PARENT, parent);
    size_t name = protobuf_begin(out, TRACK_NAME);
    strbuf_add(out, thread->is_span ? "spans " : "goroutine ");
    text_add_unsigned(out, number);
    protobuf_end(out, name);
    protobuf_end(out, track);
    protobuf_end(out, packet);
    return uuid;
}

static uint64_t slice_track(struct perfetto_view *view, const struct thread *thread,
                            enum track_kind kind)
{
    return thread->goroutine ? goroutine_track(view, thread) : track_for(view, thread, kind);
}

static uint64_t intern(struct perfetto_view *view, enum interned_kind kind, const char *name)
{
    struct map *names = &view->names[kind == INTERNED_EVENT_NAME];
    uint64_t iid = (uintptr_t)map_get(names, (uintptr_t)name);
    if (iid)
        return iid;
    iid = names->count + 1;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a map's values are pointers
    map_put(names, (uintptr_t)name, (void *)(uintptr_t)iid);
    size_t begun = protobuf_begin(&view->new_names, kind);
    protobuf_add_number(&view->new_names, INTERNED_IID, iid);
    add_string(&view->new_names, INTERNED_NAME, name);
    protobuf_end(&view->new_names, begun);
    return iid;
}

// `name` is NULL for the end of a slice.
static void begin_slice(struct perfetto_view *view, uint64_t track, enum slice_type type,
                        const char *name, uint64_t time_ns)
{
    struct strbuf *out = &view->printer.output.text;
    view->packet_at = begin_packet(out, SEQUENCE_NEEDS_STATE);
    protobuf_add_number(out, PACKET_TIMESTAMP, time_ns);
    view->slice_at = protobuf_begin(out, PACKET_TRACK_EVENT);
    protobuf_add_number(out, SLICE_TYPE, type);
    protobuf_add_number(out, SLICE_TRACK, track);
    if (name)
        protobuf_add_number(out, SLICE_NAME_IID, intern(view, INTERNED_EVENT_NAME, name));
}

static void end_slice(struct perfetto_view *view)
{
    struct strbuf *out = &view->printer.output.text;
    protobuf_end(out, view->slice_at);
    if (view->new_names.length) {
        size_t begun = protobuf_begin(out, PACKET_INTERNED_DATA);
        strbuf_add_bytes(out, view->new_names.bytes, view->new_names.length);
        protobuf_end(out, begun);
        strbuf_truncate(&view->new_names, 0);
    }
    protobuf_end(out, view->packet_at);
    printer_drain(&view->printer);
}

static size_t begin_annotation(struct perfetto_view *view, const char *name)
{
    struct strbuf *out = &view->printer.output.text;
    size_t begun = protobuf_begin(out, SLICE_ANNOTATION);
    protobuf_add_number(out, ANNOTATION_NAME_IID, intern(view, INTERNED_ANNOTATION_NAME, name));
    return begun;
}

// Says whether the value is a number that Perfetto has a type for.
static bool add_typed(struct strbuf *out, const struct stored_value *value)
{
    const struct layout *layout = value->layout;
    unsigned field = layout->is_signed ? ANNOTATION_SIGNED : ANNOTATION_UNSIGNED;
    if (!stored_is_present(value) || layout->size > sizeof(uint64_t))
        return false;
    if (layout->kind == LAYOUT_FLOAT)
        protobuf_add_double(out, ANNOTATION_DOUBLE, (double)stored_float(value));
    else if (layout->kind == LAYOUT_BOOL)
        protobuf_add_number(out, ANNOTATION_BOOL, stored_integer(value) != 0);
    else if (layout->kind == LAYOUT_ADDRESS)
        protobuf_add_number(out, ANNOTATION_POINTER, (uint64_t)stored_integer(value));
    else if (layout->kind == LAYOUT_INTEGER)
        protobuf_add_number(out, field, (uint64_t)stored_integer(value));
    else
        return false;
    return true;
}

static bool has_symbolic_form(const struct value_writer *writer, const struct field_walk *walk)
{
    scoped_strbuf form = {0};
    struct value_origin origin = {writer->registry, writer->pid, walk->event->time_ns, -1};
    return stored_is_present(&walk->value) && !field_is_register(walk->field) &&
           symbolic_add(&form, &origin, &walk->value);
}

static void annotate(struct perfetto_view *view, const struct thread *thread,
                     const struct event *event)
{
    struct strbuf *out = &view->printer.output.text;
    struct value_writer writer = printer_values(&view->printer, out, VALUE_AS_PLAIN, thread);
    for (struct field_walk walk = {.event = event}; event && field_walk_next(&walk);) {
        if (values_is_omitted(&walk))
            continue;
        size_t annotation = begin_annotation(view, values_key(walk.field));
        if (walk.is_guessed || has_symbolic_form(&writer, &walk) || !add_typed(out, &walk.value)) {
            size_t text = protobuf_begin(out, ANNOTATION_STRING);
            values_add(&writer, &walk);
            protobuf_end(out, text);
        }
        protobuf_end(out, annotation);
    }
}

static void perfetto_open(struct observer *observer, struct thread *thread, struct call *call,
                          const struct event *entry)
{
    struct perfetto_view *view = (struct perfetto_view *)observer;
    if (call->was_folded)
        return;
    begin_slice(view, slice_track(view, thread, TRACK_OF_CALLS), SLICE_BEGIN,
                traced_name(call->class->traced), call->opened_ns);
    annotate(view, thread, entry);
    end_slice(view);
}

static void perfetto_close(struct observer *observer, struct thread *thread, struct call *call,
                           const struct ending *ending)
{
    struct perfetto_view *view = (struct perfetto_view *)observer;
    struct strbuf *out = &view->printer.output.text;
    if (call->was_folded)
        return;
    begin_slice(view, slice_track(view, thread, TRACK_OF_CALLS), SLICE_END, NULL,
                call->opened_ns + call_slice_ns(call, ending));
    annotate(view, thread, ending->event);
    if (printer_ending_words(ending)) {
        size_t annotation = begin_annotation(view, "end");
        add_string(out, ANNOTATION_STRING, printer_ending_words(ending));
        protobuf_end(out, annotation);
    }
    end_slice(view);
}

static void perfetto_note(struct observer *observer, struct thread *thread,
                          const struct event *event)
{
    static const enum track_kind tracks[] = {[EVENT_PROBE] = TRACK_OF_CALLS,
                                             [EVENT_SYSCALL] = TRACK_OF_SYSCALLS,
                                             [EVENT_OFF_CPU] = TRACK_OFF_CPU};
    struct perfetto_view *view = (struct perfetto_view *)observer;
    bool is_probe = event->class->kind == EVENT_PROBE;
    uint64_t track = slice_track(view, thread, tracks[event->class->kind]);
    begin_slice(view, track, is_probe ? SLICE_INSTANT : SLICE_BEGIN,
                event->class->class->subject->name, event->time_ns);
    annotate(view, thread, event);
    end_slice(view);
    if (!is_probe) {
        begin_slice(view, track, SLICE_END, NULL, event->time_ns + event_duration_ns(event));
        end_slice(view);
    }
}

static void add_gap(struct observer *observer, struct thread *thread, const char *name,
                    uint64_t time_ns, uint64_t count)
{
    struct perfetto_view *view = (struct perfetto_view *)observer;
    begin_slice(view, track_for(view, thread, TRACK_OF_CALLS), SLICE_INSTANT, name, time_ns);
    size_t annotation = begin_annotation(view, "count");
    protobuf_add_number(&view->printer.output.text, ANNOTATION_UNSIGNED, count);
    protobuf_end(&view->printer.output.text, annotation);
    end_slice(view);
}

static void perfetto_lose(struct observer *observer, struct thread *thread, uint64_t time_ns,
                          uint64_t count)
{
    add_gap(observer, thread, "events lost", time_ns, count);
}

static void perfetto_overwrite(struct observer *observer, struct thread *thread, uint64_t time_ns,
                               uint64_t count)
{
    add_gap(observer, thread, "events overwritten", time_ns, count);
}

static void perfetto_snapshot(struct observer *observer, struct thread *thread, uint64_t time_ns)
{
    struct perfetto_view *view = (struct perfetto_view *)observer;
    begin_slice(view, track_for(view, thread, TRACK_OF_CALLS), SLICE_INSTANT, "snapshot triggered",
                time_ns);
    end_slice(view);
}

static void perfetto_free(struct observer *observer)
{
    struct perfetto_view *view = (struct perfetto_view *)observer;
    map_fini(&view->tracks);
    map_fini(&view->processes);
    map_fini(&view->goroutines);
    map_fini(&view->names[0]);
    map_fini(&view->names[1]);
    strbuf_fini(&view->new_names);
    printer_free(observer);
}

struct observer *export_perfetto_new(struct output *output)
{
    static const struct observer_ops ops = {
        .open = perfetto_open,
        .close = perfetto_close,
        .note = perfetto_note,
        .lose = perfetto_lose,
        .overwrite = perfetto_overwrite,
        .snapshot = perfetto_snapshot,
        .finish = printer_finish,
        .free = perfetto_free,
    };
    struct perfetto_view *view = printer_new(sizeof *view, &ops, output);
    struct strbuf *out = &view->printer.output.text;
    protobuf_end(out, begin_packet(out, SEQUENCE_STATE_CLEARED));
    return &view->printer.observer;
}
