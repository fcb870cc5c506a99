#include "sinks/ctf.h"

#include "abi/trace.h"
#include "base/clock.h"
#include "base/vec.h"
#include "sinks/catalog_writer.h"
#include "sinks/folder.h"
#include "sinks/metadata.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_OPEN_STREAMS = 32 };

struct ctf_stream {
    struct folder_file file;
    uint64_t end_ns;
    uint64_t discarded;
};

struct ctf_sink {
    struct sink sink;
    struct folder folder;

    // Descriptions wait in these buffers until a packet may need them.
    struct catalog_writer catalog;
    struct strbuf metadata;
    struct folder_file catalog_file, metadata_file;
    size_t size_digits_at;

    // Two empty packets, made at the start. The second is rewritten at the end to count the events
    // that could not be written, which works on a full disk.
    struct ctf_stream closing;
    vec(struct ctf_stream) streams;
    size_t open_streams;
    uint64_t stream_bytes;
};

static struct error *store_text(struct ctf_sink *ctf, struct folder_file *file, struct strbuf *text)
{
    if (text->length)
        TRY(folder_append(&ctf->folder, file, &(struct iovec){text->bytes, text->length}, 1));
    strbuf_truncate(text, 0);
    return NULL;
}

static struct error *store_descriptions(struct ctf_sink *ctf)
{
    TRY(store_text(ctf, &ctf->catalog_file, &ctf->catalog.text));
    return store_text(ctf, &ctf->metadata_file, &ctf->metadata);
}

static struct trace_packet_header header_of(const struct packet *packet, uint64_t discarded)
{
    uint64_t bits = (sizeof(struct trace_packet_header) + packet->size) * 8;
    return (struct trace_packet_header){
        .magic = TRACE_MAGIC,
        .flags = (packet->is_kernel ? TRACE_PACKET_KERNEL : 0u) |
                 (packet->is_after_exec ? TRACE_PACKET_AFTER_EXEC : 0u) |
                 (packet->overwritten ? TRACE_PACKET_OVERWRITTEN : 0u) |
                 (packet->is_snapshot ? TRACE_PACKET_SNAPSHOT : 0u),
        .event_count = (uint32_t)packet->event_count,
        .begin_ns = packet->begin_ns,
        .end_ns = packet->end_ns,
        .content_bits = bits,
        .packet_bits = bits,
        .discarded = discarded,
        .pid = packet->thread.pid,
        .tid = packet->thread.tid,
        .vpid = packet->thread.vpid,
        .vtid = packet->thread.vtid,
    };
}

// With `starts_empty` an empty packet goes first, from which a loss can be counted.
static struct error *append_packet(struct ctf_sink *ctf, struct ctf_stream *stream,
                                   const struct packet *packet, bool starts_empty)
{
    struct packet empty = {
        .thread = packet->thread, .begin_ns = packet->begin_ns, .end_ns = packet->begin_ns};
    struct trace_packet_header headers[] = {header_of(&empty, 0),
                                            header_of(packet, stream->discarded + packet->lost)};
    struct iovec parts[] = {
        {&headers[!starts_empty], starts_empty ? sizeof headers : sizeof *headers},
        {(void *)packet->bytes, packet->size},
    };
    uint64_t size_before = stream->file.size;
    TRY(folder_append(&ctf->folder, &stream->file, parts, COUNT_OF(parts)));
    ctf->stream_bytes += stream->file.size - size_before;
    stream->discarded += packet->lost;
    stream->end_ns = packet->end_ns;
    return NULL;
}

// Time must not go back within a file. Of the files that allow a packet, taking the one that ended
// last leaves the others for earlier packets, so there are only as many files as packets overlap.
static struct ctf_stream *choose_stream(struct ctf_sink *ctf, uint64_t begin_ns)
{
    struct ctf_stream *best = NULL;
    vec_each (stream, &ctf->streams)
        if (stream->end_ns <= begin_ns && (!best || stream->end_ns > best->end_ns))
            best = stream;
    if (best)
        return best;
    vec_push(&ctf->streams, (struct ctf_stream){.file.fd = -1});
    best = vec_last(&ctf->streams);
    snprintf(best->file.name, sizeof best->file.name, TRACE_STREAM_PREFIX "%u",
             (unsigned)ctf->streams.count - 1);
    return best;
}

static void close_streams(struct ctf_sink *ctf)
{
    vec_each (stream, &ctf->streams)
        folder_file_close(&stream->file);
    ctf->open_streams = 0;
}

static struct error *ctf_write(struct sink *sink, const struct packet *packet)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    if (packet->size > TRACE_MAX_PACKET_BYTES)
        return error_new("a packet of %zu bytes is above the limit of %d", packet->size,
                         TRACE_MAX_PACKET_BYTES);
    TRY(store_descriptions(ctf));
    struct ctf_stream *stream = choose_stream(ctf, packet->begin_ns);
    if (stream->file.fd < 0) {
        if (ctf->open_streams == MAX_OPEN_STREAMS)
            close_streams(ctf);
        ctf->open_streams++;
    }
    // A stored packet reports one kind of loss.
    struct packet rest = *packet;
    if (packet->overwritten && packet->overwritten < packet->lost) {
        struct packet loss = {.thread = packet->thread,
                              .begin_ns = packet->begin_ns,
                              .end_ns = packet->begin_ns,
                              .lost = packet->lost - packet->overwritten};
        TRY(append_packet(ctf, stream, &loss, !stream->file.size));
        rest.lost = packet->overwritten;
    }
    return append_packet(ctf, stream, &rest, rest.lost && !stream->file.size);
}

static struct error *ctf_declare(struct sink *sink, uint32_t id, const struct event_class *class)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    catalog_writer_add_class(&ctf->catalog, id, class);
    metadata_add_class(&ctf->metadata, id, class);
    return NULL;
}

static struct error *ctf_skip(struct sink *sink, const struct skipped *skipped)
{
    catalog_writer_add_skipped(&((struct ctf_sink *)sink)->catalog, skipped);
    return NULL;
}

static struct error *ctf_note_untraced(struct sink *sink, const struct untraced *untraced)
{
    catalog_writer_add_untraced(&((struct ctf_sink *)sink)->catalog, untraced);
    return NULL;
}

static struct error *ctf_name_code(struct sink *sink, const struct code_name *name)
{
    catalog_writer_add_code_name(&((struct ctf_sink *)sink)->catalog, name);
    return NULL;
}

static struct error *ctf_name_symbol(struct sink *sink, const struct symbol_name *symbol)
{
    catalog_writer_add_symbol(&((struct ctf_sink *)sink)->catalog, symbol);
    return NULL;
}

static struct error *ctf_note_mapping(struct sink *sink, const struct object_mapping *mapping)
{
    catalog_writer_add_mapping(&((struct ctf_sink *)sink)->catalog, mapping);
    return NULL;
}

static struct error *ctf_note_cost(struct sink *sink, const struct cost *cost)
{
    catalog_writer_add_cost(&((struct ctf_sink *)sink)->catalog, cost);
    return NULL;
}

static struct error *ctf_flush(struct sink *sink, uint64_t until_ns)
{
    (void)until_ns;
    return store_descriptions((struct ctf_sink *)sink);
}

static struct error *ctf_finish(struct sink *sink, uint64_t unwritten)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    close_streams(ctf);
    uint64_t end_ns = clock_now_ns();
    struct trace_packet_header last =
        header_of(&(struct packet){.begin_ns = end_ns, .end_ns = end_ns}, unwritten);
    TRY(folder_overwrite(&ctf->folder, &ctf->closing.file, sizeof last, &last, sizeof last));

    scoped_free char *digits = xformat("%016" PRIx64, ctf->stream_bytes);
    TRY(folder_overwrite(&ctf->folder, &ctf->catalog_file, ctf->size_digits_at, digits,
                         strlen(digits)));
    return store_descriptions(ctf);
}

static void ctf_free(struct sink *sink)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    close_streams(ctf);
    vec_fini(&ctf->streams);
    folder_file_close(&ctf->closing.file);
    folder_file_close(&ctf->catalog_file);
    folder_file_close(&ctf->metadata_file);
    catalog_writer_fini(&ctf->catalog);
    strbuf_fini(&ctf->metadata);
    folder_fini(&ctf->folder);
    free(ctf);
}

static const struct sink_ops ctf_ops = {
    .declare = ctf_declare,
    .write = ctf_write,
    .skip = ctf_skip,
    .note_untraced = ctf_note_untraced,
    .name_code = ctf_name_code,
    .name_symbol = ctf_name_symbol,
    .note_mapping = ctf_note_mapping,
    .note_cost = ctf_note_cost,
    .flush = ctf_flush,
    .finish = ctf_finish,
    .free = ctf_free,
};

static struct error *start_trace(struct ctf_sink *ctf, const struct ctf_options *options)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t start_ns = clock_now_ns();
    uint64_t wall_ns = (uint64_t)wall.tv_sec * NS_PER_S + (uint64_t)wall.tv_nsec;
    struct catalog_head head = {
        .clock_offset_ns = wall_ns > start_ns ? wall_ns - start_ns : 0,
        .command = options->command,
    };
    catalog_writer_add_head(&ctf->catalog, &head);
    ctf->size_digits_at = catalog_writer_add_size(&ctf->catalog);
    metadata_add_head(&ctf->metadata, head.clock_offset_ns);
    TRY(store_descriptions(ctf));
    return append_packet(ctf, &ctf->closing,
                         &(struct packet){.begin_ns = start_ns, .end_ns = start_ns}, true);
}

struct error *ctf_sink_new(const char *folder, const struct ctf_options *options, struct sink **out)
{
    struct ctf_sink *ctf = xcalloc(1, sizeof *ctf);
    *ctf = (struct ctf_sink){
        .sink.ops = &ctf_ops,
        .catalog_file = {.name = TRACE_CATALOG_FILE, .fd = -1},
        .metadata_file = {.name = TRACE_METADATA_FILE, .fd = -1},
        .closing.file = {.name = TRACE_STREAM_PREFIX "end", .fd = -1},
    };
    scoped(sink) sink = &ctf->sink;
    TRY(folder_claim(&ctf->folder, folder, options->force));
    struct error *error = start_trace(ctf, options);
    if (error)
        ctf_sink_remove_if_empty(sink);
    else
        *out = take(sink);
    return error;
}

bool ctf_sink_remove_if_empty(struct sink *sink)
{
    struct ctf_sink *ctf = (struct ctf_sink *)sink;
    return !ctf->streams.count && !error_discard(folder_remove(&ctf->folder));
}

char *ctf_default_folder(const char *program)
{
    enum { LONGEST_NAME = 64 };
    char stamp[32];
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &local));
    scoped_free char *first = xformat("graft-%.*s-%s", LONGEST_NAME, basename(program), stamp);
    for (char *at = first; *at; at++)
        if ((unsigned char)*at <= ' ' || *at == 0x7f)
            *at = '_';

    char *name = xstrdup(first);
    for (unsigned n = 2; access(name, F_OK) == 0; n++) {
        free(name);
        name = xformat("%s-%u", first, n);
    }
    return name;
}
