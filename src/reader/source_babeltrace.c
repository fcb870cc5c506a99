// Babeltrace merges the streams into one order of time. Each run of one thread's events then
// becomes a packet.
#include "base/file.h"
#include "reader/babeltrace.h"
#include "reader/source.h"

#include <string.h>

enum { PACKET_BYTES = 1 << 16 };

void *babeltrace_library;

struct packet_draft {
    struct packet packet;
    struct strbuf bytes;
    struct packet_event last;
};

struct foreign_source {
    struct source source;
    struct registry *registry;
    struct class_table classes;
    struct map conversions; // by Babeltrace's class
    struct map open_calls;  // a process and a frame -> the number of its latest entry
    const char *folder;
    bt_graph *graph;
    vec(struct packet_draft) queue;
    struct strbuf payload;
    uint64_t now_ns;
    bool has_clock, is_over;
};

static struct error *take_complaint(const char *folder)
{
    const bt_error *complaint = bt(current_thread_take_error)();
    bool has_cause = complaint && bt(error_get_cause_count)(complaint);
    struct error *error = error_new(
        "cannot read %s: %s", folder,
        has_cause ? bt(error_cause_get_message)(bt(error_borrow_cause_by_index)(complaint, 0))
                  : "Babeltrace gives no reason");
    if (complaint)
        bt(error_release)(complaint);
    return error;
}

// LTTng numbers an entry and its return in any order.
static void link_returns(const struct class_table *classes)
{
    scoped_map returns = {0};
    vec_each (known, classes)
        if ((*known)->kind == EVENT_RETURN)
            map_put(&returns, (uintptr_t)(*known)->traced, *known);
    vec_each (known, classes)
        if ((*known)->kind == EVENT_ENTRY)
            (*known)->return_class = map_get(&returns, (uintptr_t)(*known)->traced);
}

// All of a stream's classes at once: a tail call needs that of a return that may never have fired.
static const struct conversion *find_conversion(struct foreign_source *self,
                                                const bt_event_class *class)
{
    if (!map_get(&self->conversions, (uintptr_t) class)) {
        const bt_stream_class *stream = bt(event_class_borrow_stream_class_const)(class);
        for (uint64_t i = 0; i < bt(stream_class_get_event_class_count)(stream); i++) {
            const bt_event_class *each =
                bt(stream_class_borrow_event_class_by_index_const)(stream, i);
            if (map_get(&self->conversions, (uintptr_t)each))
                continue;
            bt(event_class_get_ref)(each); // so that no later class gets its address
            map_put(&self->conversions, (uintptr_t)each,
                    (void *)conversion_new(each, self->registry, &self->classes));
        }
        link_returns(&self->classes);
    }
    return map_get(&self->conversions, (uintptr_t) class);
}

static void read_clock(struct foreign_source *self, const bt_clock_snapshot *snapshot)
{
    int64_t since_epoch_ns = 0, offset_ns = 0;
    if (!self->has_clock)
        bt(clock_class_cycles_to_ns_from_origin)(
            bt(clock_snapshot_borrow_clock_class_const)(snapshot), 0, &offset_ns);
    if (offset_ns > 0)
        self->source.clock_offset_ns = (uint64_t)offset_ns;
    self->has_clock = true;
    bt(clock_snapshot_get_ns_from_origin)(snapshot, &since_epoch_ns);
    bt(current_thread_clear_error)();
    if (since_epoch_ns > 0 &&
        (uint64_t)since_epoch_ns > self->source.clock_offset_ns + self->now_ns)
        self->now_ns = (uint64_t)since_epoch_ns - self->source.clock_offset_ns;
}

static struct packet_draft *start_packet(struct foreign_source *self, struct thread_ids thread)
{
    vec_push(&self->queue,
             (struct packet_draft){
                 .packet = {.thread = thread, .begin_ns = self->now_ns, .end_ns = self->now_ns}});
    return vec_last(&self->queue);
}

// LTTng leaves events out without a sign: while it is stopped, or by a filter. So the latest entry
// at a return's frame may be that of an earlier call.
static bool is_stray_return(struct foreign_source *self, enum event_kind kind,
                            const struct converted *event)
{
    if (!event->call)
        return false;
    uint64_t place[] = {(uint64_t)event->thread.vpid, event->header.frame};
    uint64_t key = map_hash(place, sizeof place);
    if (kind == EVENT_ENTRY) {
        map_put(&self->open_calls, key, (void *)(uintptr_t)event->call);
        return false;
    }
    uintptr_t entered = (uintptr_t)map_remove(&self->open_calls, key);
    return entered && entered != event->call;
}

static void add_event(struct foreign_source *self, const bt_message *message)
{
    if (bt(message_event_borrow_stream_class_default_clock_class_const)(message))
        read_clock(self, bt(message_event_borrow_default_clock_snapshot_const)(message));
    const bt_event *event = bt(message_event_borrow_event_const)(message);
    const struct conversion *conversion =
        find_conversion(self, bt(event_borrow_class_const)(event));
    struct converted converted = {.header.time_ns = self->now_ns};
    strbuf_truncate(&self->payload, 0);
    if (!conversion_apply(conversion, event, &self->payload, &converted)) {
        if (!self->source.damage)
            self->source.damage = error_new("an event %s of %s makes no sense",
                                            conversion->class->name, self->folder);
        return;
    }
    self->source.has_nameless_frames |= conversion->has_backtrace;
    bool is_stray = is_stray_return(self, conversion->class->kind, &converted);
    struct packet_draft *draft = self->queue.count ? vec_last(&self->queue) : NULL;
    if (!draft || is_stray || draft->bytes.length > PACKET_BYTES || draft->packet.lost ||
        memcmp(&draft->packet.thread, &converted.thread, sizeof converted.thread) != 0)
        draft = start_packet(self, converted.thread);
    draft->packet.starts_with_stray |= is_stray;
    uint8_t bytes[sizeof(struct packet_extended_header)];
    strbuf_add_bytes(&draft->bytes, bytes,
                     (size_t)(packet_put_header(bytes, &draft->last, &converted.header) - bytes));
    strbuf_add_bytes(&draft->bytes, strbuf_text(&self->payload), self->payload.length);
    draft->last = converted.header;
    draft->packet.end_ns = self->now_ns;
    draft->packet.event_count++;
}

// LTTng does not say whose events it dropped, nor how many were in a packet that it overwrote.
static void add_message(struct foreign_source *self, const bt_message *message)
{
    bt_message_type type = bt(message_get_type)(message);
    uint64_t lost = 1;
    if (type == BT_MESSAGE_TYPE_EVENT)
        add_event(self, message);
    if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS &&
        !bt(message_discarded_events_get_count)(message, &lost))
        lost = 1;
    if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS || type == BT_MESSAGE_TYPE_DISCARDED_PACKETS)
        start_packet(self, (struct thread_ids){0})->packet.lost = lost;
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
                                                                  void *self)
{
    bt_message_array_const messages;
    uint64_t count = 0;
    bt_message_iterator_next_status status = bt(message_iterator_next)(iterator, &messages, &count);
    for (uint64_t i = 0; status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK && i < count; i++) {
        add_message(self, messages[i]);
        bt(message_put_ref)(messages[i]);
    }
    return (bt_graph_simple_sink_component_consume_func_status)status; // they share their values
}

static bool foreign_next(struct source *source, struct packet *packet, bool *is_cut)
{
    struct foreign_source *self = (struct foreign_source *)source;
    while (!self->is_over && self->queue.count < 2) {
        bt_graph_run_once_status status = bt(graph_run_once)(self->graph);
        self->is_over = status != BT_GRAPH_RUN_ONCE_STATUS_OK;
        if (status < 0) {
            error_free(source->damage);
            source->damage = take_complaint(self->folder);
        }
    }
    if (!self->queue.count)
        return false;
    struct packet_draft *first = self->queue.items;
    *packet = first->packet;
    packet->size = first->bytes.length;
    packet->bytes = (const uint8_t *)first->bytes.bytes;
    *is_cut = false;
    memmove(first, first + 1, --self->queue.count * sizeof *first);
    return true;
}

static void foreign_free(struct source *source)
{
    struct foreign_source *self = (struct foreign_source *)source;
    map_each (entry, &self->conversions)
        bt(event_class_put_ref)((const bt_event_class *)(uintptr_t)entry->number);
    bt(graph_put_ref)(self->graph);
    vec_each (draft, &self->queue)
        strbuf_fini(&draft->bytes);
    vec_fini(&self->queue);
    vec_fini(&self->classes);
    map_fini(&self->conversions);
    map_fini(&self->open_calls);
    strbuf_fini(&self->payload);
    error_free(source->damage);
    free(self);
}

// Babeltrace 2.0 loops for ever on a packet of metadata that is cut short.
static struct error *check_metadata(const char *folder, const char *trace)
{
    enum { HEADER_BYTES = 37, MOST_BYTES = 1 << 30 };
    scoped_free char *path = xformat("%s/metadata", trace);
    scoped_strbuf text = {0};
    TRY(file_read(path, MOST_BYTES, &text));
    struct {
        uint32_t magic, uuid[4], checksum, content_bits, packet_bits;
    } header;
    for (size_t at = 0; at + sizeof header <= text.length; at += header.packet_bits / 8) {
        memcpy(&header, text.bytes + at, sizeof header);
        if (header.magic != FOREIGN_METADATA_MAGIC)
            break;
        if (header.content_bits / 8 > text.length - at || header.packet_bits / 8 < HEADER_BYTES)
            return error_new("cannot read %s: %s is damaged or cut short", folder, path);
    }
    return NULL;
}

static const bt_plugin *find_plugin(const char *name)
{
    const bt_plugin *plugin = NULL;
    bt(plugin_find)(name, BT_TRUE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin);
    return plugin;
}

// A component that is given all the parts of a trace reads each packet once.
static bool add_trace(bt_graph *graph, const bt_plugin *ctf, const struct foreign_trace *parts,
                      size_t count, const bt_component_filter *muxer)
{
    bt_value *parameters = bt(value_map_create)(), *inputs = NULL;
    const bt_component_source *trace = NULL;
    bool is_added =
        parameters && !bt(value_map_insert_empty_array_entry)(parameters, "inputs", &inputs);
    for (size_t i = 0; is_added && i < count; i++)
        is_added = !bt(value_array_append_string_element)(inputs, parts[i].path);
    is_added =
        is_added && !bt(graph_add_source_component)(
                        graph, bt(plugin_borrow_source_component_class_by_name_const)(ctf, "fs"),
                        parts->path, parameters, BT_LOGGING_LEVEL_NONE, &trace);
    bt(value_put_ref)(parameters);
    for (uint64_t i = 0; is_added && i < bt(component_source_get_output_port_count)(trace); i++) {
        uint64_t free_port = bt(component_filter_get_input_port_count)(muxer) - 1;
        is_added = !bt(graph_connect_ports)(
            graph, bt(component_source_borrow_output_port_by_index_const)(trace, i),
            bt(component_filter_borrow_input_port_by_index_const)(muxer, free_port), NULL);
    }
    return is_added;
}

static bool build_graph(struct foreign_source *self, const struct foreign_session *session,
                        uint64_t protocol)
{
    static const bt_plugin *ctf, *utils;
    const bt_component_filter *muxer = NULL;
    const bt_component_sink *sink = NULL;
    if (!(ctf || (ctf = find_plugin("ctf"))) || !(utils || (utils = find_plugin("utils"))) ||
        !(self->graph = bt(graph_create)(protocol)) ||
        bt(graph_add_filter_component)(
            self->graph, bt(plugin_borrow_filter_component_class_by_name_const)(utils, "muxer"),
            "muxer", NULL, BT_LOGGING_LEVEL_NONE, &muxer))
        return false;
    const struct foreign_trace *traces = session->traces.items;
    for (size_t first = 0, next = 0; first < session->traces.count; first = next) {
        while (next < session->traces.count && strcmp(traces[next].uuid, traces[first].uuid) == 0)
            next++;
        if (!add_trace(self->graph, ctf, traces + first, next - first, muxer))
            return false;
    }
    return !bt(graph_add_simple_sink_component)(self->graph, "graft", NULL, consume, NULL, self,
                                                &sink) &&
           !bt(graph_connect_ports)(
               self->graph, bt(component_filter_borrow_output_port_by_index_const)(muxer, 0),
               bt(component_sink_borrow_input_port_by_index_const)(sink, 0), NULL);
}

struct error *source_open_babeltrace(const struct foreign_session *session,
                                     struct registry *registry, struct source **out)
{
    static const struct source_ops ops = {.next = foreign_next, .free = foreign_free};
    const char *folder = session->folder;
    uint64_t protocol = 0; // of Babeltrace's messages; CTF 2 takes the one that came with 2.1
    vec_each (trace, &session->traces) {
        TRY(check_metadata(folder, trace->path));
        protocol |= trace->is_ctf2;
    }
    setenv("LIBBABELTRACE2_DISABLE_PYTHON_PLUGINS", "1", false);
    if (!babeltrace_library && !(babeltrace_library = dlopen("libbabeltrace2.so.0", RTLD_NOW)))
        return error_hint(error_new("reading %s takes libbabeltrace2: %s", folder, dlerror()),
                          "install libbabeltrace2-0");
    if (bt(get_maximal_mip_version)() < protocol)
        return error_hint(error_new("%s is in CTF 2, which libbabeltrace2 %u.%u cannot read",
                                    folder, bt(version_get_major)(), bt(version_get_minor)()),
                          "install Babeltrace 2.1, or record in a session from 'lttng create "
                          "--trace-format=ctf-1.8'");
    struct foreign_source *self = xcalloc(1, sizeof *self);
    *self = (struct foreign_source){.source = {.ops = &ops, .classes = &self->classes},
                                    .registry = registry,
                                    .folder = folder,
                                    .now_ns = 1};
    if (!build_graph(self, session, protocol)) {
        struct error *error = take_complaint(folder);
        foreign_free(&self->source);
        return error;
    }
    *out = &self->source;
    return NULL;
}
